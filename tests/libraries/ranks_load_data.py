"""Under torchrun. Each batch takes rank 1 as many seconds as the argument says."""

import sys
import time

import torch
import torch.distributed as dist


def load(batch):
    time.sleep(float(sys.argv[1]) * dist.get_rank())
    return batch


dist.init_process_group("gloo")
for _ in torch.utils.data.DataLoader(range(20), num_workers=1, collate_fn=load, multiprocessing_context="fork"):
    dist.barrier()
dist.destroy_process_group()
