"""Serves a tiny model of random weights with llama.cpp, which is restarted once.

A simulated GPU is busy for as long as a request is.
"""

import ctypes
import json
import os
import subprocess
import sys
import time
import urllib.request

import gguf
import gputape
import numpy as np

WIDTH = 32
server, port = sys.argv[1:]
gpu = ctypes.CDLL(os.environ["SIMJOB"])
client = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def write_model():
    tokens = [b"<unk>", b"<s>", b"</s>", *(b"<0x%02X>" % byte for byte in range(256))]
    model = gguf.GGUFWriter("tiny.gguf", "llama")
    model.add_context_length(512)
    model.add_embedding_length(WIDTH)
    model.add_feed_forward_length(WIDTH)
    model.add_block_count(1)
    model.add_head_count(1)
    model.add_layer_norm_rms_eps(1e-5)
    model.add_tokenizer_model("llama")
    model.add_token_list(tokens)
    model.add_token_types([2, 3, 3] + [6] * 256)
    random = np.random.default_rng(0)
    shapes = {"token_embd": (len(tokens), WIDTH), "output_norm": (WIDTH,)}
    for part in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        shapes[f"blk.0.{part}"] = (WIDTH, WIDTH)
    shapes.update({"blk.0.attn_norm": (WIDTH,), "blk.0.ffn_norm": (WIDTH,)})
    for name, shape in shapes.items():
        model.add_tensor(f"{name}.weight", random.normal(0, 0.1, shape).astype(np.float32))
    model.write_header_to_file()
    model.write_kv_data_to_file()
    model.write_tensors_to_file()
    model.close()


def until(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def is_up():
    try:
        return client.open(f"http://127.0.0.1:{port}/health").status == 200
    except OSError:
        return False


def complete(length):
    asked = {"prompt": "hello", "n_predict": length, "grammar": "root ::= [a-z]{300}"}
    gpu.gputape_sim_busy(0, ctypes.c_double(1))
    answer = client.open(f"http://127.0.0.1:{port}/completion", json.dumps(asked).encode())
    time.sleep(0.4)
    gpu.gputape_sim_busy(0, ctypes.c_double(0))
    return json.load(answer)["tokens_predicted"]


def is_scraped():
    return recording.tape().summary()["counts"].get("tokens", {}).get("total") == served


write_model()
gpu.gputape_sim_hold(0, ctypes.c_double(9000))
recording, served = gputape.record(), 0
for lengths in ((200, 150, 100), (60, 40)):
    process = subprocess.Popen([server, "-m", "tiny.gguf", "--port", port, "--metrics", "-t", "1"])
    try:
        until(is_up)
        for length in lengths:
            served += complete(length)
            time.sleep(1.2)
        until(is_scraped)
    finally:
        process.terminate()
        process.wait()
with open("result.json", "w") as result:
    json.dump(served, result)
