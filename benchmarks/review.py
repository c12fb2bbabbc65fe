"""Time a draw from a large run, and the step from one item to the next in Chromium.

Usage: python benchmarks/review.py [CELLS]
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from matrix_workload import write_config

# From the key to the first frame that shows the next item.
NEXT_ITEM = """() => new Promise((done) => {
  const shown = () => document.querySelector(".question:not([hidden])")?.dataset.item;
  const [before, start] = [shown(), performance.now()];
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "p", bubbles: true }));
  const look = () =>
    shown() && shown() !== before
      ? setTimeout(() => done(performance.now() - start))
      : requestAnimationFrame(look);
  requestAnimationFrame(look);
})"""


def timed(name, action):
    wall, cpu = time.perf_counter(), time.process_time()
    result = action()
    print(f"| {name} | {time.perf_counter() - wall:.2f} | {time.process_time() - cpu:.2f} |")
    return result


def key_to_next_item(person, sample):
    from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
    from playwright.sync_api import sync_playwright

    from evalsite.accounts.links import sign_in_link
    from evalsite.wsgi import application

    server = ThreadedWSGIServer(("127.0.0.1", 0), WSGIRequestHandler)
    server.set_app(application)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    link = sign_in_link(person, f"http://127.0.0.1:{server.server_port}", f"/review/{sample.pk}/")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(link)
        return [page.wait_for_timeout(250) or page.evaluate(NEXT_ITEM) for _ in range(30)]


def main(home, cells):
    config = write_config(home, cells)
    subprocess.run([sys.executable, "-m", "evalsite", "eval", "-c", config], capture_output=True)

    import django

    django.setup()
    from evalsite.accounts.users import first_admin
    from evalsite.review.estimates import column_estimates
    from evalsite.review.plans import Plan
    from evalsite.review.sampling import draw
    from evalsite.runs.models import Run

    run = Run.objects.get()
    admin = first_admin(run.project)
    print(f"{run.cell_count} cells\n| Step | Wall, s | CPU, s |")
    for name, plan in {"50 a column": Plan(), "1%": Plan(rate=0.01), "5%": Plan(rate=0.05)}.items():
        sample = timed(f"Draw {name}", lambda plan=plan: draw(run=run, actor=admin, plan=plan))
    waits = key_to_next_item(admin, sample)
    timed("Estimate", lambda: column_estimates(run))
    print(f"Key to next item: median {statistics.median(waits):.0f} ms, worst {max(waits):.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(EVALSITE_HOME=folder, DJANGO_SETTINGS_MODULE="evalsite.settings")
        main(Path(folder), int(sys.argv[1]) if sys.argv[1:] else 100_000)
