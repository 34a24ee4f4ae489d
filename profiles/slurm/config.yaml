executor: slurm
jobs: 100
cores: 400
# A retry asks for twice the memory and time, and a training resumes from its checkpoint.
retries: 2
latency-wait: 60

# Slurm's plugin asks sacct wherever that is installed, and waits for ever if it has no data.
__use_yte__: true
__definitions__:
  - from subprocess import getstatusoutput
slurm-status-command: ?"squeue" if getstatusoutput("sacct --noheader")[0] else "sacct"

# Your cluster's names go here. Without them, Slurm's defaults apply.
# default-resources:
#   slurm_partition: my-partition
#   slurm_account: my-account
#   gpu_partition: my-gpu-partition  # only if the GPUs have a partition of their own
# set-resources:
#   train_gpu: {gpu_model: a100}  # only if you want one kind of GPU
#   pretrain_gpu: {gpu_model: a100}
