"""A week in which three users come and go on a machine's GPUs, and what each truly used."""

import random
from collections import defaultdict

WEEK_S = 7 * 86_400
IDLE_W, RESTING_W, BUSY_W = 70, 120, 590


def timeline(draw):
    """Jobs of minutes or hours, which load, compute, and may then be left open."""
    phases, at_s = [], draw.uniform(0, 20_000)
    while at_s < WEEK_S:
        memory_mib = draw.randrange(2000, 26_000)
        for busy, length_s in [
            (0, draw.uniform(20, 200)),
            (draw.uniform(0.2, 1), draw.expovariate(1 / 12_000)),
            (0, draw.choice([5, 5, draw.uniform(0, 30_000)])),
        ]:
            phases.append({"at_s": at_s, "memory_mib": memory_mib, "busy": busy})
            at_s += length_s
        phases.append({"at_s": at_s, "memory_mib": 0, "busy": 0})
        at_s += draw.expovariate(1 / 40_000)
    return phases


def scenario(pids, gpus):
    """Each user's process is on every GPU at times, so they share them often."""
    draw = random.Random(1)
    powers = {"idle_w": IDLE_W, "resting_w": RESTING_W, "busy_w": BUSY_W}
    return [
        {**powers, "neighbours": [{"pid": pid, "timeline": timeline(draw)} for pid in pids]}
        for _ in range(gpus)
    ]


def truth(gpus, from_s=0, to_s=WEEK_S):
    """By PID, under the rules of docs/guides/shared-machine.md; and the whole machine's energy."""
    users = defaultdict(lambda: defaultdict(float))
    lines = [of["timeline"] for gpu in gpus for of in gpu["neighbours"]]
    changes = {phase["at_s"] for line in lines for phase in line if from_s < phase["at_s"] < to_s}
    times = sorted({from_s, to_s, *changes})
    machine_j = 0
    for begin_s, end_s in zip(times, times[1:]):
        held_mib = defaultdict(int)
        for gpu in gpus:
            now = {}
            for of in gpu["neighbours"]:
                past = [phase for phase in of["timeline"] if phase["at_s"] <= begin_s]
                if past and past[-1]["memory_mib"]:
                    now[of["pid"]] = past[-1]
            memory_mib, busy = (
                sum(of[key] for of in now.values()) for key in ("memory_mib", "busy")
            )
            watts = RESTING_W + (BUSY_W - RESTING_W) * min(1, busy) if now else IDLE_W
            machine_j += watts * (end_s - begin_s)
            for pid, phase in now.items():
                share = phase["memory_mib"] / memory_mib
                hours = share * (end_s - begin_s) / 3600
                users[pid]["gpu_hours"] += hours
                users[pid]["idle_gpu_hours"] += 0 if phase["busy"] else hours
                work = phase["busy"] / busy if busy else share
                users[pid]["energy_j"] += work * watts * (end_s - begin_s)
                held_mib[pid] += phase["memory_mib"]
        for pid, mib in held_mib.items():
            users[pid]["memory_peak_mib"] = max(users[pid]["memory_peak_mib"], mib)
    return users, machine_j
