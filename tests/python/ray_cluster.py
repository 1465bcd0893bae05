"""A real Ray cluster of two nodes that listens on 127.0.0.1 and speaks to nothing else."""

import contextlib
import os
import secrets
import tempfile
from unittest import mock

NODE = {"node_ip_address": "127.0.0.1", "num_cpus": 1}


def environment(folder):
    return {
        # Ray then takes the loopback address, and does not look for a route to the internet.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_TOKEN": secrets.token_hex(),
        "RAY_TMPDIR": folder,
    }


@contextlib.contextmanager
def two_nodes():
    """Yields the cluster's address."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, environment(folder)):
        import ray
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        try:
            # Even with the dashboard and usage statistics off, this server would ask the clouds'
            # metadata addresses where it runs, and report that statistics are off.
            with mock.patch("ray._private.node.Node.start_api_server", autospec=True):
                cluster.add_node(**NODE, include_dashboard=False)
            cluster.add_node(**NODE)
            yield cluster.address
        finally:
            ray.shutdown()
            cluster.shutdown()
