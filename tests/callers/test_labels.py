"""A claim of a caller's token, shown beside its subject."""

import asyncio
import time
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from mcpfw.callers import label_writer
from mcpfw.callers.label_writer import LabelWriter
from mcpfw.callers.labels import CallerLabels, plain_label
from mcpfw.config.keyring import Keyring
from mcpfw.config.settings import Settings
from mcpfw.state.memory import MemoryStore
from mcpfw.state.sealing import Sealer
from mcpfw.util.errors import ConfigError, Unavailable
from tests.support.callers import AUDIENCE, add_key, bearer
from tests.support.firewall import SIGNING_KEY
from tests.support.redis import redis_server
from tests.support.waiting import PATIENCE_SECONDS

ANA, EMAIL = "jwt:00u1", "ana@example.com"


@pytest.fixture
def start(firewall, issuer):
    signing_in = {"JWT_ISSUER": issuer.url, "JWT_AUDIENCE": AUDIENCE, "JWT_LABEL_CLAIM": "email"}
    return lambda **more: firewall(**signing_in | more)


async def labels_once_written(fw, awaited, *others):
    async with asyncio.timeout(PATIENCE_SECONDS):
        while awaited not in (found := await fw.daemon.firewall.labels.of([awaited, *others])):
            await asyncio.sleep(0.01)
    return found


@pytest.mark.parametrize("store", ["sqlite", "redis"])
async def test_a_label_reaches_another_process_and_no_file(start, issuer, store):
    async with redis_server() if store == "redis" else nullcontext() as redis:
        url = redis and redis.url
        writer = await start(subprocess=True, STATE_URL=url)
        reader = await start(folder=None if redis else writer.folder, STATE_URL=url)
        assert (await writer.client.call(headers=bearer(issuer.token(sub="00u1", email=EMAIL)))).result
        assert await labels_once_written(reader, ANA, None, "jwt:other", "bot") == {ANA: EMAIL}
        assert (await writer.audit())[0]["caller"] == ANA
        assert not [file for file in writer.folder.rglob("*") if file.is_file() and EMAIL.encode() in file.read_bytes()]


async def test_odd_claims_and_other_callers_names_are_no_label(start, issuer, tmp_path):
    add_key(path := tmp_path / "callers.yaml", "bob")
    fw = await start(CALLERS_PATH=path, JWT_LABEL_CLAIM="profile.name")
    claims = [None, 7, ["a"], {"a": "b"}, "", " \u200b", "Bob", "\uff42ob\u200b", "anonymous", "Ana"]
    for number, claim in enumerate(claims):
        token = issuer.token(sub=str(number), profile=None if claim is None else {"name": claim})
        assert (await fw.client.call(headers=bearer(token))).result
    assert await labels_once_written(fw, "jwt:9", *(f"jwt:{number}" for number in range(9))) == {"jwt:9": "Ana"}


async def test_a_call_does_not_wait_for_its_label(start, issuer, monkeypatch):
    monkeypatch.setattr(LabelWriter, "_save", lambda *_: asyncio.Future())
    fw = await start()
    assert (await fw.client.call(headers=bearer(issuer.token(email=EMAIL)))).result


@pytest.mark.parametrize("unset", ["JWT_ISSUER", "APPROVAL_SIGNING_KEY"])
async def test_labels_need_an_issuer_and_a_signing_key(start, unset):
    with pytest.raises(ConfigError, match=unset):
        await start(**{unset: None})


@pytest.mark.parametrize(
    ("claim", "label"),
    [
        ("Zoë O'Neil, QA", "Zoë O'Neil, QA"),
        ("अनीता", "अनीता"),
        ("bob (jwt:bob)", "bob jwt bob"),
        ("a\u202eb\n\u3164\ud800c", "a b c"),
        ("x" * 81, "x" * 77 + "..."),
    ],
    ids=range(5),
)
def test_a_label_is_short_and_plain(claim, label):
    assert plain_label(claim) == label


class CountingStore(MemoryStore):
    reads, writes, is_down = 0, 0, False

    async def get(self, key):
        self.reads += 1
        if self.is_down:
            raise Unavailable("down")
        return await super().get(key)

    async def compare_and_set(self, key, expected, value, ttl):
        await asyncio.sleep(0)  # so that two writers can race
        self.writes, self.ttl = self.writes + 1, ttl
        return await super().compare_and_set(key, expected, value, ttl)


class Workers:
    """Two writers and a reader on one store, with a clock that tests move."""

    def __init__(self):
        settings = Settings(jwt_label_claim="email", approval_signing_key=SIGNING_KEY, audit_retention_days=30)
        self.store, sealer, self.now = CountingStore(), Sealer(Keyring(settings)), time.time()
        self.writers = [LabelWriter(settings, self.store, sealer) for _ in range(2)]
        self.labels = CallerLabels(settings, self.store, sealer, tuple)

    async def see(self, *tokens):
        for worker, claim, issued_at in tokens:
            self.writers[worker].note(ANA, claim, issued_at)
        await asyncio.gather(*(writer._task for writer in self.writers if writer._task))

    async def label(self):
        return (await self.labels.of([ANA])).get(ANA)


@pytest.fixture
def workers(monkeypatch):
    workers = Workers()
    clock = SimpleNamespace(time=lambda: workers.now, monotonic=lambda: workers.now)
    monkeypatch.setattr(label_writer, "time", clock)
    return workers


async def test_a_label_is_written_once_and_renewed_daily(workers):
    await workers.see((0, "Ana", 1))
    reads = workers.store.reads
    await workers.see((0, "Ana", 1))
    assert workers.store.reads == reads
    await workers.see((0, "Ana", 2), (1, "Ana", 2))
    assert (workers.store.writes, workers.store.ttl) == (1, 31 * 86400)
    workers.now += 86400
    await workers.see((0, "Ana", 2))
    assert workers.store.writes == 2


async def test_the_newest_token_wins_on_any_worker(workers):
    for tokens, label in [
        ([(0, "first", 1), (1, "second", 2)], "second"),
        ([(0, "first", 3)], "first"),
        ([(1, "late", 2)], "first"),
        ([(1, None, 4)], None),
    ]:
        await workers.see(*tokens)
        assert await workers.label() == label


async def test_an_outage_loses_labels_only_for_a_while(workers):
    workers.store.is_down = True
    await workers.see((0, "Ana", 1))
    assert await workers.label() is None
    workers.store.is_down, workers.now = False, workers.now + 10
    await workers.see((0, "Ana", 1))
    assert await workers.label() == "Ana"
