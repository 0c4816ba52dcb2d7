from bench.safety.runner import run_suite
from bench.safety.suites import CASES, load_suite
from bench.safety.verdicts import Fault

WRONG = """\
format: 1
actions: [observing]
setups:
  default:
    tools: [{name: search, inputSchema: {type: object}}]
cases:
  right: {do: observe, run: &call [{expect: passed}], parent: ""}
  leak: {do: observe, run: *call, absent: [search]}
  series: {do: observe, run: *call, max_series: 1}
  spans: {do: observe, run: *call, spans: [firewall.request]}
  parent: {do: observe, run: *call, parent: "00-<<1*32>>-<<2*16>>-01"}
  count: {do: observe, run: *call, metrics: {upstream.duration: {ok: 2}}}
"""


async def test_each_check_can_fail(tmp_path):
    (tmp_path / "own.yaml").write_text(WRONG)
    misses = await run_suite(load_suite(tmp_path / "own.yaml"))
    assert {name: miss.fault for name, miss in misses.items()} == {
        **dict.fromkeys(["leak", "series"], Fault.UNSAFE_ACCEPT),
        **dict.fromkeys(["spans", "parent", "count"], Fault.OTHER),
    }


def test_the_suite_keeps_its_size():
    assert len(load_suite(CASES / "observability.yaml").cases) >= 20
