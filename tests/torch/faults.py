"""One of three ranks, of which the last ends by killing itself: faults.py FOLDER RANK."""

import os
import signal
import sys
import threading
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import plait.torch  # noqa: F401


def disagree(rank):
    group = dist.new_group()
    x = torch.ones(4, dtype=torch.bfloat16 if rank == 2 else torch.half)
    with pytest.raises(
        dist.DistBackendError, match=r"4 x f16, sum\)\n  rank 2: all_reduce\(4 x bf16"
    ):
        dist.all_reduce(x, group=group)
    with pytest.raises(dist.DistBackendError, match="disagree"):
        dist.barrier(group)


def time_out(rank):
    group = dist.new_group(timeout=timedelta(seconds=3))
    if rank != 1:
        work = dist.all_reduce(torch.ones(1), group=group, async_op=True)
        with pytest.raises(RuntimeError, match=r"after 3 s.*\n.*rank 1 has not arrived"):
            work.get_future().wait()
        assert work.is_completed() and not work.is_success()
    dist.barrier()


def signal_soon(number):
    threading.Timer(0.5, os.kill, (os.getpid(), number)).start()


def interrupt_forming():
    store = dist.HashStore()
    signal_soon(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        dist.init_process_group("plait", store=store, rank=0, world_size=2)
    assert store.num_keys() == 0


def use_the_group_in_a_handler(rank):
    """The handler runs in the middle of the wait, which neither of its calls may hang on."""
    group = dist.new_group()

    def handle(*_):
        with pytest.raises(RuntimeError, match="signal handler cannot communicate"):
            dist.barrier(group)
        dist.destroy_process_group(group)
        sys.exit("terminated")

    if rank == 0:
        signal.signal(signal.SIGUSR1, handle)
        signal_soon(signal.SIGUSR1)
        with pytest.raises(SystemExit, match="terminated"):
            dist.all_reduce(torch.ones(1), group=group)
        with pytest.raises(RuntimeError, match="destroyed"):
            group.barrier()
    dist.barrier()
    if rank != 0:
        dist.destroy_process_group(group)  # torch 2.10 names a group by how many there are


def interrupt(rank, is_async):
    """The last rank stays away, so only the signal ends the others' waits."""
    group = dist.new_group()
    if rank == 0:
        signal_soon(signal.SIGINT)
    if rank < 2:
        error, text = (
            (dist.DistBackendError, "rank 0 was interrupted") if rank else (KeyboardInterrupt, None)
        )
        with pytest.raises(error, match=text):
            dist.all_reduce(torch.ones(1), group=group, async_op=is_async).wait()
    dist.barrier()


def lose_a_rank_while_training(rank):
    model = DistributedDataParallel(torch.nn.Linear(3, 3))
    loss = model(torch.ones(3)).sum()
    if rank == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    with pytest.raises(RuntimeError, match="rank 2 is lost"):
        loss.backward()


def count_ranks(group=None):
    dist.all_reduce(x := torch.ones(1), group=group)
    return x.item()


def main(folder, rank):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    dist.init_process_group("plait", f"file://{folder}/first", rank=rank, world_size=3)
    disagree(rank)
    time_out(rank)
    interrupt(rank, is_async=False)
    interrupt(rank, is_async=True)
    use_the_group_in_a_handler(rank)
    lose_a_rank_while_training(rank)
    assert count_ranks(dist.new_group([0, 1], use_local_synchronization=True)) == 2

    world = dist.group.WORLD
    dist.destroy_process_group()
    with pytest.raises(RuntimeError, match="destroyed"):
        world.barrier()
    interrupt_forming()
    dist.init_process_group("plait", f"file://{folder}/second", rank=rank, world_size=2)
    assert count_ranks() == 2
    dist.irecv(torch.ones(1), 1 - rank)  # must not keep the process from exiting
    dist.barrier()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
