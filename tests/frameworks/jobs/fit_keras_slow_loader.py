"""Each batch takes 100 ms to load, and then keeps the GPU busy for 50 ms."""

import time

import keras
import numpy as np
import simulated
from gputape.keras import GpuMonitor

BATCHES = 80


def batches():
    while True:
        time.sleep(0.1)
        yield np.ones((1, 2)), np.ones(1)


class Compute(keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        simulated.launch(0.05)
        simulated.synchronize()


model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
callbacks = [Compute(), GpuMonitor()]
fitted = model.fit(batches(), steps_per_epoch=BATCHES, callbacks=callbacks, verbose=0)
simulated.save(fitted.history)
