executor: slurm
jobs: 100
cores: 400
# A retry asks for twice the memory and time, and a training resumes from its checkpoint.
retries: 2
latency-wait: 60

# Your cluster's names go here. Without them, Slurm's defaults apply.
# default-resources:
#   slurm_partition: my-partition
#   slurm_account: my-account
#   gpu_partition: my-gpu-partition  # only if the GPUs have a partition of their own
# set-resources:
#   train_gpu: {gpu_model: a100}  # only if you want one kind of GPU
#   pretrain_gpu: {gpu_model: a100}
