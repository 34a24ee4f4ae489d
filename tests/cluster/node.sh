#!/usr/bin/env bash
# A Slurm with a fake GPU, kept in the folder $1. It runs until its input closes. Only the partition
# two-nodes has the second node.
# Start it as process 1 of new namespaces (see conftest.py): nothing then outlives it.
set -euo pipefail
[ $$ = 1 ] || { echo "node.sh must run in namespaces of its own" >&2; exit 1; }
cd "$1"

hostname localhost # a name that resolves with no network
ip link set lo up
ip address add 127.0.0.2/8 dev lo # getaddrinfo wants an address besides 127.0.0.1

mkdir etc state spool
mknod gpu0 c 1 3
echo "NodeName=first Name=gpu Type=a100 File=$PWD/gpu0" >etc/gres.conf
cat >etc/slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$PWD/munge.socket
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool/%n
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MinJobAge=3600
KillWait=5
GresTypes=gpu
NodeName=first NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=32000 Gres=gpu:a100:1
NodeName=second NodeHostname=localhost NodeAddr=127.0.0.1 Port=6820 CPUs=4 RealMemory=32000
PartitionName=two-nodes Nodes=first,second
PartitionName=standard Nodes=first Default=YES
PartitionName=my-partition Nodes=first
PartitionName=my-gpu-partition Nodes=first
END
# Snakemake's plugin drops SLURM_CONF, so the settings must be where Slurm looks by default.
mkdir -p /etc/slurm
mount --bind etc /etc/slurm

(umask 077 && head -c 128 /dev/urandom >munge.key)
munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" \
    --pid-file="$PWD/munge.pid" --seed-file="$PWD/munge.seed" --log-file="$PWD/munge.log"
slurmctld -D &
slurmd -D -N first &
slurmd -D -N second &

until [ "$(sinfo --noheader --format=%t 2>/dev/null | sort -u)" = idle ]; do sleep 0.2; done
touch ready
read -r || true
