import contextlib
import csv
import time

import gputape
import keras
import numpy as np
import simulated
from gputape.keras import GpuMonitor


class Pace(keras.callbacks.Callback):
    def __init__(self):
        super().__init__()
        self.batch_logs = []

    def on_train_batch_begin(self, batch, logs=None):
        time.sleep(simulated.STEP_S)

    def on_train_batch_end(self, batch, logs=None):
        self.batch_logs.append(dict(logs))
        time.sleep(simulated.LOGGING_S)

    def on_test_batch_begin(self, batch, logs=None):
        simulated.validate()


class Prune(keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        raise InterruptedError


model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
x, y = np.ones((6, 2)), np.ones(6)
simulated.start()
with contextlib.suppress(InterruptedError):
    model.fit(x, y, batch_size=1, callbacks=[GpuMonitor(), Prune()])

pace = Pace()
callbacks = [GpuMonitor(), pace, keras.callbacks.CSVLogger("log.csv")]
fitted = model.fit(x, y, 1, epochs=2, validation_data=(x[:1], y[:1]), callbacks=callbacks)
assert gputape.latest() == []
with open("log.csv") as file:
    rows = list(csv.DictReader(file))
brief = model.fit(x[:1], y[:1], epochs=5, callbacks=[GpuMonitor(), GpuMonitor()], verbose=0)
lengths = {key: len(values) for key, values in brief.history.items()}
simulated.save(
    {"history": fitted.history, "csv": rows, "batches": pace.batch_logs, "brief": lengths}
)
