import pytest
from machine import GPUTAPE
from pytest import approx

OBSERVE = """
    import threading
    from gputape.compat import NvGpuMonitor

    monitor = NvGpuMonitor({arguments})
    thread = threading.Thread(target=monitor.run)
    thread.start()
    while min((s.count for s in monitor.metrics()["temperature.gpu"]), default=0) < 3:
        time.sleep(0.01)
    monitor.stop()
    thread.join()
    result = dict(
        overall=monitor.to_json(),
        each=monitor.to_json(overall=False),
        extended=monitor.to_json(extended=True),
        streams=[stream.to_json() for stream in monitor.metrics()["utilization.gpu"]],
        ts=monitor.ts,
    )
"""


def test_importing_needs_no_framework(evaluate):
    loaded = evaluate("import gputape.compat\nresult = list(sys.modules)")
    heavy = {"numpy", "matplotlib", "torch", "lightning", "tensorpack", "keras", "transformers"}
    assert not heavy & set(loaded)


def test_each_gpu_has_its_own_stream(evaluate):
    result = evaluate(OBSERVE.format(arguments="200, None"), CUDA_VISIBLE_DEVICES="1")
    assert result["each"]["utilization.gpu"] == approx([10, 50, 90], abs=1)
    assert [stream["avg"] for stream in result["streams"]] == result["each"]["utilization.gpu"]
    assert result["overall"]["utilization.gpu"] == approx(50, abs=1)
    assert result["ts"]["utilization.gpu2"][-1] == 90
    assert {name: figures["unit"] for name, figures in result["extended"].items()} == {
        "temperature.gpu": "C",
        "utilization.gpu": "%",
        "utilization.memory": "%",
        "memory.total": "MiB",
        "memory.free": "MiB",
        "memory.used": "MiB",
    }


@pytest.mark.parametrize("launcher", [(), (GPUTAPE, "run", "--")])
def test_one_device_with_one_recorder(evaluate, machine, launcher):
    result = evaluate(OBSERVE.format(arguments="loop_interval=200, device_id=2"), launcher)
    assert result["each"]["utilization.gpu"] == approx([90], abs=1)
    assert len(list(machine.folder.rglob("*.tape"))) == 1


def test_the_first_two_observations_are_left_out(evaluate):
    result = evaluate("""
        import threading
        from gputape.compat import NvGpuMonitor

        monitor = NvGpuMonitor(10, 0)
        thread = threading.Thread(target=monitor.run)
        thread.start()
        while not monitor.metrics()["memory.used"]:
            time.sleep(0.01)
        monitor.stop()
        thread.join()
        monitor.ts["memory.used0"] = [1000, 500, 10, 20, 30]
        result = monitor.to_json(extended=True)["memory.used"]
    """)
    sd = approx(8.165, abs=0.001)
    assert result == {"avg": 20, "min": 10, "max": 30, "sd": sd, "count": 3, "unit": "MiB"}


def test_the_originals_attributes_are_there_before_during_and_after(evaluate):
    result = evaluate("""
        import threading
        from gputape.compat import NvGpuMonitor

        monitor = NvGpuMonitor(200, None)
        result = dict(counts=[NvGpuMonitor(100, 1).n_gpu, monitor.n_gpu])
        result["before"] = [stream.avg for stream in monitor.streams["utilization.gpu"]]
        thread = threading.Thread(target=monitor.run)
        thread.start()
        while min(stream.count for stream in monitor.streams["utilization.gpu"]) < 2:
            time.sleep(0.01)
        result["running"] = [monitor.running]
        monitor.running = False
        thread.join()
        result["running"].append(monitor.running)
        result["each"] = [stream.max for stream in monitor.streams["utilization.gpu"]]
        result["overall"] = monitor.overall["utilization.gpu"].to_json()
        assert result["overall"] == monitor.to_json(extended=True)["utilization.gpu"]
    """)
    assert (result["counts"], result["before"]) == ([1, 3], [None] * 3)
    assert result["running"] == [True, False]
    assert result["each"] == approx([10, 50, 90], abs=1)
    assert [result["overall"]["min"], result["overall"]["max"]] == approx([10, 90], abs=1)


def test_without_a_driver_nothing_reads_zero(evaluate):
    program = """
        import threading
        from gputape.compat import NvGpuMonitor

        monitor = NvGpuMonitor(10, 0)
        threading.Timer(0.3, monitor.stop).start()
        monitor.run()
        result = monitor.to_json()
    """
    assert set(evaluate(program, GPUTAPE_NVML_LIBRARY="/no/driver").values()) == {None}


def test_monitors_that_are_never_stopped_let_the_program_end(evaluate):
    program = """
        import threading
        from gputape.compat import NvGpuMonitor

        for _ in range(2):
            monitor = NvGpuMonitor(3_600_000, 0)
            threading.Thread(target=monitor.run).start()
            while not monitor.ts:
                time.sleep(0.01)
        result = "ended"
    """
    assert evaluate(program) == "ended"
