"""`evenlight purge`."""

from harness import DAY_SECONDS, only_sqlite


def test_purge_previews_and_then_erases_users_who_neither_enrolled_nor_matched(api, run_cli, advance_clock, alice, bob):
    api.enroll_all(**dict.fromkeys(["absent", "added", "guessed", "matched"], alice[:1]))
    advance_clock(20 * DAY_SECONDS)
    api.enroll("added", alice[1:2], mode="add")
    api.verify("guessed", bob[0])
    api.verify("matched", alice[1])
    advance_clock(20 * DAY_SECONDS)

    *listed, summary, _ = run_cli("purge", "--days", 30).splitlines()
    assert [line.split()[1] for line in listed] == ["absent", "guessed"]
    assert "--yes" in summary
    assert len(api.list_user_ids()) == 4

    assert run_cli("purge", "--days", 30, "--yes").splitlines()[:-1] == [*listed, "Users erased: 2."]
    assert api.list_user_ids() == ["added", "matched"]
    assert api.is_match("added", alice[2])


@only_sqlite
def test_purge_takes_every_tenant_or_one(api, database, run_cli, create_key, advance_clock, alice):
    acme = api.with_key(create_key("admin", "--tenant", "acme"))
    for tenant in (api, acme):
        tenant.enroll_all(alice=alice[:1])
    advance_clock(2 * DAY_SECONDS)
    assert "alice (tenant acme)\n" in (listed := run_cli("purge", "--days", 1))
    assert "would be erased: 2" in listed
    run_cli("purge", "--days", 1, "--tenant", "acme", "--yes")
    assert (api.list_user_ids(), acme.list_user_ids()) == (["alice"], [])
