import pytest


@pytest.fixture
def sound(built):
    estate = built.with_live(dns=built.live.dns | {"ready": 2})
    for host in built.masters:
        own = {"version": "3.6.5", "size": 5_000_000, "leads": host == "m2", "has_leader": True, "alarms": []}
        estate = estate.having(host, etcd=own | {"members": built.live.members})
    return estate
