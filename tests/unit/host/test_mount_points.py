"""Slipway makes the mount points that SELinux would not let systemd make."""

from plugins.module_utils.host import mount_points


def test_each_is_of_its_sources_sort_and_none_lies_outside_the_image(tmp_path):
    root = tmp_path / "root"
    (tmp_path / "pki/etcd").mkdir(parents=True)
    (tmp_path / "pki/registry.key").write_text("secret")
    inside = root / tmp_path.relative_to("/")
    inside.mkdir(parents=True)
    (tmp_path / "linked/data").mkdir(parents=True)
    (tmp_path / "outside").mkdir()
    (inside / "linked").symlink_to(tmp_path / "outside")
    binds = f"BindPaths={tmp_path}/pki/etcd {tmp_path}/linked/data\nBindReadOnlyPaths={tmp_path}/pki/registry.key\n"
    mount_points.make(f"[Service]\nRootDirectory={root}\n{binds}")
    assert ((inside / "pki/etcd").is_dir(), (inside / "pki/registry.key").read_text()) == (True, "")
    assert list((tmp_path / "outside").iterdir()) == []
