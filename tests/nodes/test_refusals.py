"""What nodes refuse, before any data moves and at no cost to anybody."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from math import inf

import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.plan import make_plan
from oddfellows.coordinator.calls import Calls
from oddfellows.coordinator.check import check_federation
from oddfellows.coordinator.launch import dry_run, launch, make_offer
from oddfellows.federation import transport
from oddfellows.federation.identity import Membership, new_identity, save_membership
from oddfellows.federation.local import free_address
from oddfellows.federation.reach import ask, check_health, try_nodes
from oddfellows.federation.roster import subject_of
from oddfellows.mpc.errors import MemberError, RefusedError
from oddfellows.protos import node_pb2 as wire
from support.cluster import COMMAND, JOB, SITES

WARD = {"ward": JOB["columns"]["ward"]}
START = wire.Order(start=wire.Start())


def plan_of(**changes):
    return make_plan(load_job({**JOB, **changes}), SITES)


def offer(cluster, job_id=None, **changes):
    return make_offer(cluster.members["coordinator"], plan_of(**changes), job_id)


@contextmanager
def costing_nothing(cluster):
    def books():
        return cluster.spent(), [cluster.site(name).results.job_ids() for name in SITES]

    before = books()
    yield
    cluster.await_idle(*SITES)
    assert books() == before


def with_card(member, name, **changes):
    cards = [
        replace(card, **changes) if card.name == name else card for card in member.roster.members
    ]
    return replace(member, roster=replace(member.roster, members=tuple(cards)))


def with_key(member, identity):
    listed = with_card(member, identity.name, certificate=identity.certificate)
    return Membership(identity, listed.roster)


def signed_by(signer, name):
    """A certificate in somebody else's name, signed with a member's real key."""
    forged = new_identity(name)
    own = x509.load_pem_x509_certificate(forged.certificate.encode())
    certificate = x509.CertificateBuilder(
        subject_of(signer.name),
        own.subject,
        own.public_key(),
        own.serial_number,
        own.not_valid_before_utc,
        own.not_valid_after_utc,
        list(own.extensions),
    ).sign(serialization.load_pem_private_key(signer.key.encode(), None), hashes.SHA256())
    pem = certificate.public_bytes(serialization.Encoding.PEM).decode()
    return replace(forged, certificate=pem)


def test_a_job_costs_each_site_its_epsilon_and_its_id_never_runs_again(cluster):
    before = cluster.spent()
    result = cluster.run()
    assert cluster.spent() == {name: before[name] + 1 for name in SITES}
    kept = [cluster.site(name).results.load(result.job).kept for name in SITES]
    assert sum(len(own.outliers) for own in kept) == 3
    cluster.kill("north")
    with costing_nothing(cluster), pytest.raises(MemberError, match=r"north at .* is unreachable"):
        cluster.run()
    cluster.start("north")
    with costing_nothing(cluster), pytest.raises(RefusedError, match=r"north.*used before"):
        cluster.run(job_id=result.job)


@pytest.mark.parametrize("forged", [False, True])
def test_only_the_very_certificate_in_the_roster_is_admitted(cluster, forged):
    south = cluster.members["south"].identity
    identity = signed_by(south, "coordinator") if forged else new_identity("coordinator")
    caller = Membership(identity, cluster.roster)
    with costing_nothing(cluster), pytest.raises(RefusedError, match="not in its roster"):
        launch(caller, plan_of())


def test_a_party_cannot_pose_as_the_coordinator(cluster):
    with costing_nothing(cluster), pytest.raises(RefusedError, match="south is not a coordinator"):
        launch(cluster.members["south"], plan_of())
    refusal = cluster.events("north")[-1]
    assert (refusal.event, refusal.asker) == ("refused", "south")


def test_a_member_cannot_answer_for_another(cluster):
    north_at_souths = replace(cluster.roster["north"], address=cluster.roster["south"].address)
    with pytest.raises(grpc.RpcError):
        ask(cluster.members["coordinator"], north_at_souths)


@pytest.mark.parametrize("caller", ["coordinator", "east"])
def test_nobody_takes_another_nodes_link(cluster, caller):
    """South expects a call from north alone."""
    waiting = offer(cluster)
    with costing_nothing(cluster), Calls(cluster.members["coordinator"], ["south"]) as calls:
        calls.tell_all(wire.Order(offer=waiting))
        assert calls.hear()[1].HasField("accepted")
        identity = cluster.members[caller].identity
        with transport.open_channel(identity, cluster.roster["south"]) as channel:
            claims = [("job", waiting.job_id), ("name", "north")]
            call = channel.stream_stream(transport.TALK)(iter([]), metadata=claims)
            assert call.code() == grpc.StatusCode.PERMISSION_DENIED


def test_nodes_that_were_offered_different_jobs_refuse(cluster):
    with costing_nothing(cluster), Calls(cluster.members["coordinator"], SITES) as calls:
        for name in SITES:
            top = 4 if name == "east" else 3
            calls.tell(name, wire.Order(offer=offer(cluster, "two-faced", top=top)))
        assert all(calls.hear()[1].HasField("accepted") for _ in SITES)
        calls.tell_all(START)
        for _ in SITES:
            stopped = calls.hear()[1].stopped
            assert stopped.code == wire.Stopped.REFUSED
            assert "has a different job" in stopped.message


def test_a_node_with_a_different_roster_refuses(cluster):
    east = cluster.members["east"]
    save_membership(cluster.root / "east", replace(east, roster=replace(east.roster, collusion=1)))
    cluster.restart("east")
    save_membership(cluster.root / "east", east)
    try:
        with costing_nothing(cluster), pytest.raises(RefusedError, match=r"east.*different roster"):
            cluster.run()
    finally:
        cluster.restart("east")


def test_another_version_of_the_protocol_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(transport, "VERSION", 99)
    with costing_nothing(cluster), pytest.raises(RefusedError, match="version 99"):
        cluster.run()


@pytest.mark.parametrize(
    ("policy", "job", "line"),
    [
        ({"columns": ["id", "ward"]}, {}, "columns"),
        ({"algorithms": ["hbos"]}, {}, "algorithms"),
        ({}, {"reveal": "ids"}, "reveal"),
        ({"reveal": "ids"}, {"reveal": "ids", "id": "age", "columns": WARD}, 'id = "age"'),
        ({"max_top": 2}, {}, "max_top"),
        ({"exact_jobs": 0}, {}, "exact_jobs"),
        ({}, {"epsilon": inf}, "exact_counts"),
        ({"budget": 0.5}, {}, "budget"),
    ],
)
def test_one_sites_policy_stops_the_job_and_names_the_line(cluster, policy, job, line):
    cluster.allow("south", **policy)
    with costing_nothing(cluster):
        with pytest.raises(RefusedError, match="south refuses") as refusal:
            cluster.run({**JOB, **job})
        assert line in dry_run({**JOB, **job}, cluster.coordinator).answers["south"].hint
    assert line in refusal.value.hint
    assert "No budget was spent" in refusal.value.hint


def test_a_dry_run_spends_nothing(cluster):
    with costing_nothing(cluster):
        assert dry_run(JOB, cluster.coordinator).answers == dict.fromkeys(SITES)


def test_two_racing_jobs_cannot_overspend(cluster):
    before = cluster.spent()
    cluster.allow("north", budget=float(before["north"] + Fraction(3, 2)))
    with ThreadPoolExecutor(2) as threads:
        runs = [threads.submit(cluster.run) for _ in range(2)]
    assert {type(run.exception()) for run in runs} == {type(None), RefusedError}
    assert cluster.spent() == {name: before[name] + 1 for name in SITES}


def test_a_node_runs_two_jobs_at_once_and_refuses_a_third(cluster):
    with ThreadPoolExecutor(2) as threads:
        assert len({result.job for result in threads.map(cluster.run, [JOB, JOB])}) == 2
    coordinator = cluster.members["coordinator"]
    with Calls(coordinator, ["east"]) as first, Calls(coordinator, ["east"]) as second:
        for calls in (first, second):
            calls.tell_all(wire.Order(offer=offer(cluster)))
            assert calls.hear()[1].HasField("accepted")
        with pytest.raises(RefusedError, match="east is busy"):
            cluster.run()
        for calls in (first, second):
            calls.tell_all(wire.Order(abort=wire.Abort()))
            assert calls.hear()[1].stopped.code == wire.Stopped.ABORTED


def test_orders_out_of_turn_end_the_job_and_the_node_keeps_serving(cluster):
    coordinator = cluster.members["coordinator"]
    with costing_nothing(cluster):
        with Calls(coordinator, ["north"]) as calls:
            calls.tell_all(wire.Order(offer=offer(cluster)))
            calls.tell_all(wire.Order(offer=offer(cluster)))
            reports = [calls.hear()[1] for _ in range(2)]
            assert "an order out of turn" in reports[1].stopped.message
        with transport.open_channel(coordinator.identity, cluster.roster["north"]) as channel:
            for first, code in [
                (START.SerializeToString(), grpc.StatusCode.INVALID_ARGUMENT),
                (b"\xff\xff\xff", grpc.StatusCode.INVALID_ARGUMENT),
            ]:
                assert channel.stream_stream(transport.RUN)(iter([first])).code() == code
    check_health(cluster.root / "north")


def test_a_sound_federation_checks_out_from_every_side(cluster):
    reaches = check_federation(cluster.coordinator)
    assert [reach.problem for reach in reaches] == [""] * 9
    assert len({(reach.caller, reach.callee) for reach in reaches}) == 9


def test_each_broken_setup_has_its_own_message(cluster):
    sound = cluster.members["coordinator"]
    yesterday = datetime.now(UTC) - timedelta(days=1)
    setups = {
        "is unreachable": with_card(sound, "north", address=free_address()),
        "not in its roster": with_key(sound, new_identity("coordinator")),
        "different roster": replace(sound, roster=replace(sound.roster, collusion=1)),
        "expired": with_key(sound, new_identity("coordinator", yesterday)),
        "not the one in": with_card(sound, "north", certificate=new_identity("north").certificate),
    }
    for cause, member in setups.items():
        north = member.roster["north"]
        (reach,) = try_nodes(member, [north])
        assert cause in reach.problem
        assert f"north at {north.address}" in reach.problem
        assert reach.hint


def test_a_second_node_cannot_share_a_port(cluster, tmp_path):
    twin = shutil.copytree(cluster.root / "north", tmp_path / "twin")
    second = subprocess.run([*COMMAND, "party", "serve", twin], capture_output=True, text=True)
    assert second.returncode == 2
    assert f"cannot listen on {cluster.listening['north']}" in second.stderr
    check_health(cluster.root / "north")


def test_a_proxy_in_the_environment_is_not_used(cluster, monkeypatch):
    for name in ("grpc_proxy", "https_proxy", "http_proxy"):
        monkeypatch.setenv(name, f"http://{free_address()}")
    monkeypatch.delenv("no_proxy", raising=False)
    check_health(cluster.root / "north")
