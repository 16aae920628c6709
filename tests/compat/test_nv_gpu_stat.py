"""The six functions of `nv_gpu_stat`."""

import base64
import os
import signal

import h5py
import nbformat
import numpy as np
import psutil
import pytest
from machine import is_gone, python, until
from nbclient import NotebookClient
from traitlets.config import Config

T0 = 1_700_000_000
AWAIT_ROWS = """
import time
from gputape.compat import *
def await_rows(count, collect_file=None):
    while len((nv_gpu_stat_query(None, collect_file) or {}).get("timestamp", [])) < count:
        time.sleep(0.05)
"""


@pytest.fixture
def old_file(machine):
    """As the old script leaves it after 200 s: 1 W more each second, and GPU 1 without power."""
    (machine.folder / ".nv_gpu_stat").mkdir()
    seconds = np.r_[np.full(1848, np.nan), np.arange(200)]
    with h5py.File(machine.folder / ".nv_gpu_stat/collect.h5", "w") as file:
        file["timestamp"] = T0 + seconds
        file["power_draw"] = np.c_[seconds, seconds * np.nan]
        for name, value in [("temperature_gpu", 40), ("utilization_gpu", 5), ("memory_used", 2048)]:
            file[name] = np.c_[seconds, seconds] * 0 + value


def collectors(machine):
    """With their helpers: all that this machine's jobs left running."""
    return [
        process
        for process in psutil.process_iter(["cwd", "name"])
        if process.info["cwd"] == str(machine.folder)
        and process.info["name"] in ("gputape", "gputape-record", "sh")
        and not is_gone(process)
    ]


def test_one_look_has_every_gpu_under_the_old_headings(machine, evaluate):
    machine.script(gpus=[{"model": "h100", "base_used_mib": 7}, {"model": "gb10"}])
    program = """
    from gputape.compat import nv_gpu_stat
    result = json.loads(nv_gpu_stat().to_json(orient="records"))
    """
    first, second = evaluate(program, CUDA_VISIBLE_DEVICES="1")
    assert ",".join(first) == (
        "index, name, temperature.gpu, utilization.gpu [%], power.draw [W], memory.used [MiB],"
        " memory.total [MiB]"
    )
    assert [first["index"], first[" name"]] == [0, "NVIDIA H100 80GB HBM3"]
    assert [first[" memory.used [MiB]"], second[" memory.used [MiB]"]] == [7, None]
    assert first[" temperature.gpu"] > 0 and "simulated" in machine.stderr


def test_the_old_scripts_file_is_read_and_drawn(old_file, evaluate):
    result = evaluate(f"""
    from gputape.compat import *
    history, context = nv_gpu_stat_query(), {{}}
    configs = dict(power_draw=dict(title="$\\\\P$", value_fmt=lambda w: f"{{w}}W", ylim=(0, 9)))
    nv_gpu_stat_draw({T0} + 100, plot_context=context)
    figure = context["fig"]
    nv_gpu_stat_draw({T0} + 199, plot_context=context, plot_configs=configs, hostname="$\\\\h$")
    assert context["fig"] is figure and len(figure.axes) == 4
    figure.savefig("a.png")
    _, memory, power, _ = context["axs"]
    result = dict(
        shapes={{name: values.shape for name, values in history.items()}},
        early=len(nv_gpu_stat_query({T0} + 9)["timestamp"]),
        none=[nv_gpu_stat_query({T0} - 1), nv_gpu_stat_query(collect_file="absent.h5")],
        memory=memory.get_legend().get_texts()[1].get_text().split(),
        power=[text.get_text().split() for text in power.get_legend().get_texts()[1:]],
        limits=[*power.get_xlim(), *power.get_ylim(), power.lines[-1].get_xdata()[0]],
        title=figure.texts[0].get_text(),
    )
    """)
    assert result["shapes"].pop("timestamp") == [200]
    assert list(result["shapes"].values()) == [[200, 2]] * 4
    assert (result["early"], result["none"]) == (10, [None, None])
    assert result["memory"] == ["0", "2.0", "2.0", "2.0"]
    assert result["power"] == [["0", "199.0W", "169.0W", "199.0W"], ["1", "-", "-", "-"]]
    assert result["limits"] == [-300, 0, 0, 9, -60]
    assert result["title"].startswith("$\\h$  2023-11-1")


def test_power_is_nvidia_smis_and_so_steady_on_a_loop_that_alternates(machine, evaluate):
    # Half of each 200 ms at 590 W, and half at 120 W.
    loop = [{"at_s": tick / 10, "memory_mib": 99, "busy": tick % 2} for tick in range(1200)]
    machine.script(gpus=[{"model": "h100", "neighbours": [{"timeline": loop}]}])
    until(lambda: machine.truth()[0]["awake_s"] > 1.5)
    collector = machine.spawn(*python(f"{AWAIT_ROWS}\nnv_gpu_stat_collect(collect_interval=0.1)"))
    looks, collected = evaluate(f"""{AWAIT_ROWS}
looks = [nv_gpu_stat()[" power.draw [W]"][0] for _ in range(5)]
await_rows(10)
result = looks, [watts for watts in nv_gpu_stat_query()["power_draw"][:, 0] if watts == watts]
""")
    collector.send_signal(signal.SIGINT)
    assert collector.wait() == 0
    assert collected and looks + collected == pytest.approx([355] * len(looks + collected), abs=1)


def test_zero_as_a_time_is_everything_and_the_default_file_can_be_changed(
    machine, old_file, evaluate
):
    result = evaluate("""
    import os, gputape.compat
    from gputape.compat import *
    result = [NV_GPU_STAT_COLLECT_FILE, len(nv_gpu_stat_query(0)["timestamp"])]
    os.rename(NV_GPU_STAT_COLLECT_FILE, "moved.h5")
    gputape.compat.NV_GPU_STAT_COLLECT_FILE = "~/moved.h5"
    result.append(len(nv_gpu_stat_query()["timestamp"]))
    """)
    assert result == [str(machine.folder / ".nv_gpu_stat/collect.h5"), 200, 200]


def test_a_panel_without_a_time_ends_at_the_last_timestamp(evaluate):
    ago_s, legend = evaluate(f"""
    from gputape.compat import nv_gpu_plot_values
    nv_gpu_plot_values([], []).clear()
    ax = nv_gpu_plot_values([float("nan"), {T0}, {T0} + 1, {T0} + 2], [float("nan"), 1, 2, 6])
    result = ax.lines[0].get_xdata().tolist(), ax.get_legend().get_texts()[1].get_text()
    """)
    assert (ago_s, legend.split()) == ([-2, -1, 0], ["0", "6.0", "3.0", "6.0"])


def test_a_lost_gpu_has_no_last_value_and_is_named_for_as_long_as_it_is_lost(machine, evaluate):
    lost = {"gpu": 1, "kind": "lost", "at_s": 0, "while_file": str(machine.folder / "lost")}
    machine.script(gpus=[{"count": 2}], faults=[lost])
    collector = machine.spawn(*python(f"{AWAIT_ROWS}\nnv_gpu_stat_collect(collect_interval=0.1)"))
    in_window, past_window, all_silent = evaluate(f"""{AWAIT_ROWS}
import numpy as np
def drawn(t_now, **options):
    context = {{}}
    nv_gpu_stat_draw(t_now, plot_context=context, **options)
    legends = [ax.get_legend().get_texts()[1:] for ax in context["axs"]]
    lasts = [[text.get_text().split()[1] != "-" for text in legend] for legend in legends]
    return lasts, context["fig"].texts[0].get_text().splitlines()[-1]
await_rows(2)
open("lost", "w").close()
while True:
    history = nv_gpu_stat_query()
    times = history["timestamp"]
    if np.isnan(history["temperature_gpu"][times > times[-1] - 3, 1]).all():
        break
    time.sleep(0.1)
old = {{name: values[:2] for name, values in history.items()}}
result = drawn(times[-1]), drawn(times[-1], plot_seconds=2), drawn(times[1] + 30, values_dict=old)
""")
    collector.send_signal(signal.SIGINT)
    assert collector.wait() == 0
    assert in_window == past_window == [[[True, False]] * 4, "GPU 1: lost, or not being read"]
    assert all_silent == [[[False, False]] * 4, "All GPUs: lost, or not being read"]


def test_a_line_that_swings_too_often_gets_a_moving_mean(evaluate):
    readings, mean = evaluate("""
    from gputape.compat import nv_gpu_plot_values
    ax = nv_gpu_plot_values(range(300), [0, 100] * 150, 300)
    result = [line.get_ydata()[100:102].tolist() for line in ax.lines[:2]]
    """)
    assert readings == [0, 100] and mean == pytest.approx([50, 50], abs=2)


def test_a_panel_breaks_its_line_at_a_gap(evaluate):
    values, legend = evaluate("""
    from gputape.compat import nv_gpu_plot_values
    ax = nv_gpu_plot_values([1, 2, 3, 90, 91], [1, 2, 3, 4, 5], 91, plot_config={"value_fmt": "%d"})
    result = str(ax.lines[0].get_ydata().tolist()), ax.get_legend().get_texts()[1].get_text()
    """)
    assert (values, legend.split()) == ("[1.0, 2.0, 3.0, nan, 4.0, 5.0]", ["0", "5", "4", "5"])


def test_what_cannot_work_says_why(machine, evaluate):
    machine.script(init="no_driver")
    (machine.folder / "notes.h5").write_text("notes")
    reasons = evaluate("""
    from gputape.compat import *
    result = []
    for call in (
        lambda: nv_gpu_stat_query(collect_file="notes.h5"),
        lambda: nv_gpu_stat_collect(),
        lambda: nv_gpu_stat_collect(collect_interval=0),
        lambda: nv_gpu_stat_monitor(plot_configs={"fan": {}}),
    ):
        try:
            call()
        except (RuntimeError, ValueError) as error:
            result.append(str(error))
    """)
    causes = ["notes.h5", "driver", "collect_interval", "power_draw"]
    assert [cause in reason for cause, reason in zip(causes, reasons)] == [True] * 4, reasons
    until(lambda: not collectors(machine))


@pytest.mark.parametrize(
    ("function", "ending"),
    [("collect", signal.SIGKILL), ("collect", signal.SIGINT), ("monitor", signal.SIGINT)],
)
def test_a_history_is_read_meanwhile_and_outlives_its_script(machine, evaluate, function, ending):
    program = f"{AWAIT_ROWS}\nnv_gpu_stat_{function}('mine.h5', collect_interval=0.1)"
    script = machine.spawn(*python(program))
    evaluate(f"{AWAIT_ROWS}\nawait_rows(5, 'mine.h5')\nresult = None")
    assert collectors(machine)
    os.killpg(script.pid, ending)
    assert script.wait() == (0 if ending == signal.SIGINT else -ending), script.stderr.read()
    until(lambda: not collectors(machine))

    machine.gputape("export", "mine.h5.tapes", "-o", "copy.h5", "--layout", "nv-gpu-stat")
    last = evaluate("""
    import numpy as np
    from gputape.compat import nv_gpu_stat_query
    history, copy = (nv_gpu_stat_query(None, name) for name in ("mine.h5", "copy.h5"))
    np.testing.assert_equal(history, copy)
    assert history.simulated and copy.simulated
    result = [list(np.nanmax(history[name], 0)) for name in ("memory_used", "utilization_gpu")]
    """)
    assert last == [[1000] * 3, [10, 50, 90]]
    assert not (machine.folder / ".nv_gpu_stat").exists()


def test_in_a_notebook_the_monitor_redraws_while_other_cells_run(machine, monkeypatch):
    await_redraws = """
import ipywidgets, os, signal
out = ipywidgets.Output()
images = set()
out.observe(lambda change: images.add(change.new[0]["data"]["image/png"]), "outputs")
second = nv_gpu_stat_monitor(interval=0.1, out=out)
try:
    os.killpg(os.getpid(), signal.SIGINT)  # as Jupyter's stop button does
    time.sleep(60)
except KeyboardInterrupt:
    await_rows(len(nv_gpu_stat_query()["timestamp"]) + 1)
while len(images) < 2:
    time.sleep(0.05)
assert first.stopped.is_set() and not second.stopped.is_set()
"""
    await_first = """
drawn = []
first = nv_gpu_stat_monitor(
    interval=0.1, plot_configs={"power_draw": {"value_fmt": lambda w: drawn.append(w) or w}}
)
"""
    cells = [AWAIT_ROWS, await_first, "while len(drawn) < 6: time.sleep(0.05)", await_redraws]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    # Sockets in the folder, as a port that was found free may be taken before it is used.
    monkeypatch.chdir(machine.folder)
    config = Config(KernelManager={"transport": "ipc", "ip": "kernel"})
    NotebookClient(notebook, timeout=90, config=config).execute(env=machine.env)
    (output,) = notebook.cells[1].outputs
    assert base64.b64decode(output.data["image/png"]).startswith(b"\x89PNG")
    until(lambda: not collectors(machine))
