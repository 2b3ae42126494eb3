"""Times the chosen plan beside each method forced, on every benchmark model. Regret is the chosen time over the best.

A forced method runs in a process of its own, which is ended once it is clearly slower than the chosen plan.
"""

import multiprocessing
import os
import signal
import sys
import time
from contextlib import suppress

import numpy as np
from everyday import EVERYDAY
from families import FAMILIES
from workloads import SOLVE

import cvxc
from cvxc.conic.features import Features
from cvxc.conic.methods.simplex import SIMPLEX
from cvxc.conic.plan import METHODS, Plan
from cvxc.conic.run import Run
from cvxc.conic.solve import solve

PATIENCE = 15  # No benchmark model should take so many seconds.


def program_of(source, data):
    return cvxc.compile(source, data)._compiled.program  # noqa: SLF001


def one_run(program, method, sender):
    os.setpgrp()  # Clarabel may run in a further process, which must end with this one.
    start = time.process_time()
    with np.errstate(all="ignore"), suppress(cvxc.CvxError):  # Clarabel refuses what would not fit in memory.
        answer = solve(program, Run(), plan=method and Plan.forced(program, method))
        sender.send(time.process_time() - start if answer.status == "optimal" else np.inf)
    sender.send(np.inf)


def seconds(program, method=None, patience=PATIENCE):
    """The least of up to three runs, each on a copy of the program, so that none finds a Gram matrix ready."""
    times, fork = [], multiprocessing.get_context("fork")
    while len(times) < 3 and sum(times) < 0.5:
        receiver, sender = fork.Pipe(duplex=False)
        (process := fork.Process(target=one_run, args=(program, method, sender))).start()
        times.append(receiver.recv() if receiver.poll(patience) else np.inf)
        os.killpg(process.pid, signal.SIGKILL)
        process.join()
    return min(times)


def main(models):
    print("| Model | Chosen first | ms | Regret | Forced: ms (estimate) |\n|---|---|---|---|---|")
    cvxc.solve("variable x; minimize norm2([x; 1]) + exp(x) - x")  # A solve imports some modules.
    worst = 0
    for name, model in models.items():
        source, data = model.source, model.data()
        program, untouched = program_of(source, data), program_of(source, data)
        chosen, forced = seconds(untouched), {}
        for method in (*METHODS, SIMPLEX):
            for _, estimate, _ in Plan.forced(program, method).stages:
                forced[method.name] = seconds(untouched, method, min(1.5 * chosen + 0.1, PATIENCE)), estimate
        regret = chosen / min([chosen, *(taken for taken, _ in forced.values())])
        first = next((one.method.name for one in Plan.cheapest(Features(program)).stages), "Clarabel")
        others = "; ".join(f"{one} {1e3 * taken:.0f} ({1e3 * guess:.0f})" for one, (taken, guess) in forced.items())
        print(f"| {name} | {first} | {1e3 * chosen:.0f} | {regret:.1f} | {others} |", flush=True)
        worst = max(worst, regret)
    print(f"\nThe worst regret of {len(models)} models is {worst:.1f}.")


if __name__ == "__main__":
    everything = SOLVE | FAMILIES | EVERYDAY
    main({name: everything[name] for name in sys.argv[1:] or everything})
