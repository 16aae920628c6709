import gputape
import simulated
import torch


class Marked(torch.utils.data.Dataset):
    def __len__(self):
        return 6

    def __getitem__(self, index):
        with gputape.span("load"):
            return index


if __name__ == "__main__":
    with gputape.record("run.tape"):
        for method in ("fork", "spawn"):
            loader = torch.utils.data.DataLoader(
                Marked(), num_workers=2, multiprocessing_context=method
            )
            with gputape.span(method):
                assert [int(batch) for batch in gputape.steps(loader)] == list(range(6))
            assert len(gputape.steps(loader)) == 6
            assert gputape.latest(), "a worker's exit ended the recording"
    simulated.save(None)
