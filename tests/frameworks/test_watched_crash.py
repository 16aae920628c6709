"""The page of `run --listen`, when the ranks of a real torchrun crash."""

from browser import chromium, watched_page
from playwright.sync_api import expect
from served import Served

expect.set_options(timeout=120_000)


def test_the_page_has_the_post_mortem_of_crashed_ranks(trainings):
    machine = trainings.machine
    machine.env = trainings.env
    machine.script(gpus=[{"model": "h100", "count": 2}])
    torchrun = [trainings.python, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    with chromium() as browser:
        page = watched_page(browser.new_context())
        server = Served(
            machine, "run", "-o", "run.tape", *torchrun, *loopback, "-m", "crashing_ranks"
        )
        try:
            page.goto(server.url)
            expect(page.locator(".overview")).to_contain_text("8,192 MiB on 2 GPUs")
            expect(page.get_by_role("region", name="Steps")).to_be_visible()
        finally:
            (machine.folder / "crash").touch()
            errors = server.process.communicate()[1]
        assert "KeyError: 'label'" in errors
        expect(page.locator(".outcome")).to_contain_text("Exited with code 1")
        post_mortem = machine.report("run.tape")["post_mortem"]
        expect(page.locator(".card.failure")).to_contain_text(post_mortem["message"])
        expect(page.get_by_role("alert")).to_be_hidden()
