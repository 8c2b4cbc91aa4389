# Runs in a host's new root. It makes /srv/repository, and leaves the host with:
# - no age, which the repository has;
# - version 1 of libshop and of a package named kubelet. Version 2 of each waits in /srv/updates.
mkdir -p /etc/rpm /srv/repository /srv/updates
echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros
work=$(mktemp -d)

# package NAME VERSION SOURCE TARGET FOLDER
package() {
  cat >"$work/spec" <<SPEC
Name: $1
Version: $2
Release: 1
Summary: A package of the lab
License: none
AutoReqProv: no
%description
%install
install -D $3 %{buildroot}$4
echo $2 >>%{buildroot}$4
%files
$4
SPEC
  rpmbuild --quiet -bb "$work/spec" --define "_topdir $work" --define '__os_install_post %nil' \
    --define '_build_id_links none' --define 'debug_package %nil'
  mv "$work"/RPMS/*/*.rpm "$5"
}

library=$(echo /usr/lib/*-linux-gnu/libz.so.1)
package age 1 /usr/bin/age /usr/bin/age /srv/repository
package libshop 1 "$library" /usr/lib/libshop.so /srv/repository
package libshop 2 "$library" /usr/lib/libshop.so /srv/updates
package kubelet 1 /dev/null /usr/share/kubelet/version /srv/repository
package kubelet 2 /dev/null /usr/share/kubelet/version /srv/updates
createrepo_c --quiet /srv/repository
rm -r "$work" /usr/bin/age
rpm --install /srv/repository/libshop-* /srv/repository/kubelet-*
