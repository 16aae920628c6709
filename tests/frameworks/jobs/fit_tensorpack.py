import time

import numpy as np
import simulated
import tensorflow.compat.v1 as tf
import tensorpack as tp
from gputape.compat import GPUUtilizationTracker


class Model(tp.ModelDesc):
    def inputs(self):
        return [tf.TensorSpec((None, 2), tf.float32, "x")]

    def build_graph(self, x):
        return tf.reduce_sum(x * tf.get_variable("weight", [2]), name="cost")

    def optimizer(self):
        return tf.train.GradientDescentOptimizer(0.01)


class Pace(tp.Callback):
    def _trigger_step(self):
        time.sleep(simulated.STEP_S)

    def _trigger_epoch(self):
        simulated.validate()


tf.disable_eager_execution()
simulated.start()
config = tp.TrainConfig(
    model=Model(),
    data=tp.FeedInput(tp.DataFromList([[np.ones((1, 2))]] * 6)),
    callbacks=[Pace(), GPUUtilizationTracker([0, 2])],
    max_epoch=2,
)
trainer = tp.SimpleTrainer()
tp.launch_train_with_config(config, trainer)
simulated.save({key: trainer.monitors.get_history(key) for key in ("GPUUtil/0", "GPUUtil/2")})
