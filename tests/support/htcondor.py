"""A real one-node HTCondor pool on loopback, from the tree that .ci/htcondor.setup installs.

    with htcondor_pool() as pool:
        os.environ |= pool.env  # or a LocalHome's `env`

This process's own bindings are pointed at the pool for as long as it runs.
"""

import os
import pwd
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import psutil

from tests.support.servers import free_port, need, short_directory
from tests.support.waiting import eventually

TREE = Path(os.environ.get("TSW_TESTS_HTCONDOR", "/opt/tsworkers-htcondor"))
DAEMONS = ("master", "collector", "negotiator", "schedd", "shadow", "startd", "starter", "procd")
CONFIG = """
RELEASE_DIR = {tree}/usr
LIBEXEC = {tree}/usr/libexec/condor
SBIN = {directory}/sbin
LOCAL_DIR = {directory}
LOG = {directory}/log
LOCK = {directory}/log
RUN = {directory}/log
SPOOL = {directory}/spool
EXECUTE = {directory}/execute
LOCAL_CONFIG_DIR =
REQUIRE_LOCAL_CONFIG_FILE = false
DAEMON_LIST = MASTER, COLLECTOR, NEGOTIATOR, SCHEDD, STARTD

NETWORK_INTERFACE = 127.0.0.1
BIND_ALL_INTERFACES = false
ENABLE_IPV6 = false
NO_DNS = true
DEFAULT_DOMAIN_NAME = test
CONDOR_HOST = 127.0.0.1
COLLECTOR_HOST = 127.0.0.1:{port}
USE_SHARED_PORT = false
CONDOR_DEVELOPERS = NONE
CONDOR_DEVELOPERS_COLLECTOR = NONE
MAIL = /bin/true
PREEN =

# Fit only for a pool that lives for one test.
SEC_DEFAULT_AUTHENTICATION_METHODS = CLAIMTOBE
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_DEFAULT_ENCRYPTION = OPTIONAL
SEC_DEFAULT_INTEGRITY = OPTIONAL
SEC_CLAIMTOBE_USER = {user}
ALLOW_READ = 127.0.0.1
ALLOW_WRITE = 127.0.0.1
ALLOW_DAEMON = 127.0.0.1
ALLOW_NEGOTIATOR = 127.0.0.1
ALLOW_ADMINISTRATOR = 127.0.0.1

PROCD_ADDRESS = {directory}/log/procd
CREATE_CORE_FILES = false
BASE_CGROUP =
RUNBENCHMARKS = false
STARTD_DETECT_GPUS =
DOCKER =
SINGULARITY =
JAVA =
ENABLE_URL_TRANSFERS = false
MOUNT_UNDER_SCRATCH =
NUM_CPUS = {cpus}
MEMORY = 8000
JOB_DEFAULT_REQUESTMEMORY = 256
START = TARGET.Closed =!= true
USER_JOB_WRAPPER = {directory}/sbin/hide
NEGOTIATOR_INTERVAL = 1
NEGOTIATOR_CYCLE_DELAY = 1
NEGOTIATOR_MIN_INTERVAL = 0
SCHEDD_MIN_INTERVAL = 0
SCHEDD_INTERVAL = 1
UPDATE_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 1
"""
HIDE = """#!/bin/sh
exec unshare --map-root-user --mount sh -c \
    'while read -r hidden; do mount -t tmpfs none "$hidden" || exit; done < "$0"; exec "$@"' \
    {directory}/hidden "$@"
"""


class Pool:
    """A job with the attribute `Closed = true` waits for ever."""

    def __init__(self, directory, bindings):
        self.directory = directory
        self.bindings = bindings
        self.env = {"CONDOR_CONFIG": str(directory / "condor_config")}

    def hide(self, *directories):
        """From now on jobs find these empty, as on a node that shares no disk."""
        (self.directory / "hidden").write_text("".join(f"{path}\n" for path in directories))

    def jobs(self, constraint="JobStatus != 4"):
        return self.bindings.Schedd().query(constraint)

    def act(self, action, constraint="true"):
        self.bindings.Schedd().act(getattr(self.bindings.JobAction, action), constraint)

    def clear(self):
        """Remove every job."""
        if self.jobs():
            self.act("Remove")
        eventually(lambda: not self.jobs())

    @contextmanager
    def unreachable(self):
        """This process's bindings are pointed at a port of ours on which nothing listens."""
        location = self.bindings.Collector().locate(self.bindings.DaemonType.Schedd)
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            location["MyAddress"] = f"<127.0.0.1:{deaf.getsockname()[1]}>"
            with patch.object(self.bindings.Collector, "locate", return_value=location):
                yield


@contextmanager
def htcondor_pool(cpus=2, **config):
    """Keywords are further lines of its configuration."""
    need((TREE / ".complete").exists(), "HTCondor (run .ci/htcondor.setup as root)")
    # HTCondor runs no job as root. In a user namespace the pool is somebody else, with our files.
    user = pwd.getpwuid(os.getuid() or 1)
    disguise = ["unshare", f"--map-user={user.pw_uid}", f"--map-group={user.pw_gid}"]
    need(subprocess.call([*disguise, "true"]) == 0, "user namespaces, for HTCondor")
    with short_directory() as directory:
        _install(directory)
        text = CONFIG.format(
            tree=TREE, directory=directory, port=free_port(), user=user.pw_name, cpus=cpus
        )
        text += "".join(f"{name} = {value}\n" for name, value in config.items())
        (directory / "condor_config").write_text(text)
        env = {"CONDOR_CONFIG": str(directory / "condor_config")}
        with patch.dict(os.environ, env):
            import htcondor2  # noqa: PLC0415  # it reads the configuration as it is imported

            htcondor2.reload_config()
            command = [*disguise, directory / "sbin" / "condor_master", "-f"]
            master = psutil.Popen(command, env=env | {"PATH": os.defpath}, stdin=subprocess.DEVNULL)
            try:
                pool = Pool(directory, htcondor2)
                pool.hide()
                eventually(lambda: _ready(master, pool))
                yield pool
            finally:
                family = [master, *master.children(recursive=True)]
                for process in family:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                master.wait()


def _install(directory):
    """The daemons run with their tree's libraries, and their jobs with this machine's."""
    for name in ("sbin", "log", "spool", "execute"):
        (directory / name).mkdir()
    loader = next(TREE.glob("usr/lib/*-linux-gnu/ld-linux*"))
    libraries = f"{loader.parent}:{TREE}/usr/lib:{TREE}/usr/lib/condor"
    scripts = {"hide": HIDE.format(directory=directory)}
    for name in (f"condor_{daemon}" for daemon in DAEMONS):
        scripts[name] = (
            f'#!/bin/sh\nexec {loader} --library-path {libraries} {TREE}/usr/sbin/{name} "$@"\n'
        )
    for name, script in scripts.items():
        (directory / "sbin" / name).write_text(script)
        (directory / "sbin" / name).chmod(0o755)


def _ready(master, pool):
    assert master.poll() is None, "condor_master has exited"
    if not (pool.directory / "spool" / ".schedd_address").exists():
        return False
    with suppress(pool.bindings.HTCondorException):
        return pool.bindings.Collector().query(pool.bindings.AdType.Startd)
    return False
