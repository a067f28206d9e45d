"""What `deploy/cluster` says where Docker cannot be used. A script stands in for Docker."""

import os

from tests.deploy.containers import CHECKOUT
from tests.support.commands import run


def test_a_docker_that_refuses_is_named_with_the_remedy(tmp_path):
    docker = tmp_path / "docker"
    docker.write_text(
        '#!/bin/sh\n[ "$*" = "compose version" ] || { echo "permission denied" >&2; exit 1; }\n'
    )
    docker.chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.defpath}"}
    ended = run(CHECKOUT / "deploy" / "cluster", "start-all", env=environment)
    assert ended.status == 2
    assert ended.stderr.startswith("permission denied\n")
    assert "group docker" in ended.stderr
