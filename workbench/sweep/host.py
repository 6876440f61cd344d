"""The local cluster's own process: it prints its address, and lives until its input closes.

Started from the caller's process, Dask's workers would import the caller's script again, which
fails without a `__main__` guard; they would also receive its Ctrl-C, and change its environment.
"""

import os
import shutil
import sys
import tempfile

LOOPBACK = "127.0.0.1"


def serve(workers: int) -> None:
    """Run `workers` single-threaded processes and their scheduler, on loopback only."""
    import dask
    from distributed import LocalCluster

    # Only the address goes to the caller; whatever a lab prints must not fill that pipe.
    caller = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    dask.config.set(
        {
            "distributed.scheduler.http.routes": [],
            "distributed.worker.http.routes": [],
            # It would drop a worker's copy of the job between batches, with its parsed table.
            "distributed.scheduler.active-memory-manager.start": False,
            "distributed.scheduler.allowed-failures": 1,
            "distributed.worker.profile.enabled": False,
        }
    )
    scratch = tempfile.mkdtemp(prefix="workbench-")
    try:
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=LOOPBACK,
            # Dask opens this port even with its dashboard off, and would otherwise take 8787.
            dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=scratch,
            memory_limit=0,  # an equal share would kill a large point while other workers idle
        )
        print(cluster.scheduler_address, file=caller, flush=True)
        sys.stdin.read()
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    # Workers end the moment their parent does, whereas closing would wait for running points.
    os._exit(0)
