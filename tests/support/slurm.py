"""A real one-node Slurm on loopback.

with slurm_cluster() as slurm:
    os.environ |= slurm.env  # or a LocalHome's `env`
"""

import getpass
import os
import secrets
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from tests.support.servers import free_port, need, short_directory
from tests.support.waiting import eventually

PATH = f"{os.environ['PATH']}:/usr/sbin"
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={directory}/munge.sock
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/node
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd.pid
SlurmctldLogFile={directory}/slurmctld.log
SlurmdLogFile={directory}/slurmd.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
KillWait=10
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs={cpus} RealMemory=8000
PartitionName=main Nodes=node Default=YES
PartitionName=closed Nodes=node State=DOWN
"""


class SlurmCluster:
    """Jobs run in the partition `main`, and wait for ever in `closed`."""

    def __init__(self, directory):
        self.directory = directory
        self.env = {"SLURM_CONF": str(directory / "slurm.conf")}
        self._daemons = {}

    def __call__(self, *command):
        """Run one of Slurm's commands, and return what it printed."""
        env = os.environ | self.env
        return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout

    def jobs(self, columns="%i", states="PD,R,CG"):
        return self("squeue", "-h", "--array", f"--states={states}", "-o", columns).splitlines()

    def start(self, program, *options):
        with (self.directory / f"{program}.out").open("ab") as log:
            self._daemons[program] = subprocess.Popen(
                [shutil.which(program, path=PATH), *options],
                env=self.env | {"PATH": PATH},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def stop(self, program):
        daemon = self._daemons.pop(program)
        daemon.terminate()
        daemon.wait()

    def wait_until_ready(self):
        def ready():
            for program, daemon in self._daemons.items():
                assert daemon.poll() is None, (self.directory / f"{program}.out").read_text()
            try:
                return self("sinfo", "-h", "-p", "main", "-o", "%t").strip() == "idle"
            except subprocess.CalledProcessError:
                return False

        eventually(ready)

    def clear(self):
        """Cancel every job."""
        self("scancel", "--me", "--quiet")
        eventually(lambda: not self.jobs())

    @contextmanager
    def unreachable(self):
        """Its clients are pointed at a port of ours on which nothing listens."""
        config = self.directory / "slurm.conf"
        working = config.read_text()
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            config.write_text(f"{working}SlurmctldPort={deaf.getsockname()[1]}\nMessageTimeout=1\n")
            try:
                yield
            finally:
                config.write_text(working)


@contextmanager
def slurm_cluster(cpus=2, **config):
    """Keywords are further lines of slurm.conf."""
    for program in ("munged", "slurmctld", "slurmd", "sbatch"):
        need(shutil.which(program, path=PATH), "Slurm (the packages in .ci/batch.packages)")
    with short_directory() as directory, ExitStack() as stack:
        key = directory / "munge.key"
        key.touch(mode=0o600)
        key.write_bytes(secrets.token_bytes(128))
        (directory / "slurm.conf").write_text(
            CONFIG.format(
                host=socket.gethostname().partition(".")[0],
                controller_port=free_port(),
                node_port=free_port(),
                user=getpass.getuser(),
                directory=directory,
                cpus=cpus,
            )
            + "".join(f"{name}={value}\n" for name, value in config.items())
        )
        cluster = SlurmCluster(directory)
        files = (f"--{name}-file={directory}/munge.{name}" for name in ("key", "pid", "seed"))
        cluster.start(
            "munged", "--foreground", "--force", f"--socket={directory}/munge.sock", *files
        )
        stack.callback(cluster.stop, "munged")
        eventually((directory / "munge.sock").exists)
        for program, options in (("slurmctld", ()), ("slurmd", ("-N", "node"))):
            cluster.start(program, "-D", *options)
            stack.callback(cluster.stop, program)
        cluster.wait_until_ready()
        stack.callback(cluster.clear)
        yield cluster
