"""Passwords, credentials files and TLS, against servers that require them."""

import base64
import binascii
import hashlib
import json
import os
import subprocess

import pytest

from harness import kinematics, particles, run
from nats_fixtures import group, servers_in

PASSWORD = "correct horse"


def both(**keys):
    return [f"{side}.{key}={value}" for side in ("input", "output") for key, value in keys.items()]


def assert_works(daemon, folder):
    particles(3).tofile(folder / "in.raw")
    assert daemon.command("send", folder / "in.raw").returncode == 0
    assert daemon.command("recv", "--count=3", folder / "out.raw").returncode == 0
    assert (folder / "out.raw").read_bytes() == kinematics(particles(3))


def assert_refused(daemon, cause):
    assert daemon.wait() == 2, daemon.log
    assert cause in daemon.log


def test_a_password_from_a_systemd_credential(start, folder, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(folder))
    (folder / "right").write_text(f"\ufeff{PASSWORD}\r\n")
    (folder / "wrong").write_text(f"in{PASSWORD}")
    with servers_in(folder, 1, f'authorization {{ user: ada, password: "{PASSWORD}" }}') as servers:
        settings = *group(servers.urls), "log.level=debug"
        wrong = start(*settings, *both(user="ada", password_file="credential:wrong"), ready=False)
        assert_refused(wrong, "refuses our credentials")
        right = start(*settings, *both(user="ada", password_file="credential:right"))
        assert_works(right, folder)
        assert "horse" not in wrong.log + right.log + json.dumps(right.status())


@pytest.mark.parametrize("setting", ["connect=nats://ada:horse@h:1", "password=horse"])
def test_a_password_in_the_settings_is_refused_unseen(setting):
    result = run("check", f"--set=input.{setting}")
    assert result.returncode == 2
    assert "password_file" in result.stderr
    assert "horse" not in result.stderr


def test_a_missing_permission_is_named(start, folder):
    (folder / "password").write_text(PASSWORD)
    user = f'user: ada, password: "{PASSWORD}", permissions {{ publish {{ deny: "$JS.>" }} }}'
    with servers_in(folder, 1, f"authorization {{ users: [{{ {user} }}] }}") as servers:
        login = both(user="ada", password_file=folder / "password")
        assert_refused(start(*group(servers.urls), *login, ready=False), "Permissions Violation")


def make_certificate(folder, name):
    options = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=localhost"
    names = "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"
    files = "-keyout", folder / f"{name}.key", "-out", folder / f"{name}.pem"
    subprocess.run(["openssl", "req", "-x509", *options.split(), *names, *files], check=True)


def test_tls_with_a_client_certificate(start, folder):
    for name in ("server", "client"):
        make_certificate(folder, name)
    files = f'cert_file: "{folder}/server.pem", key_file: "{folder}/server.key"'
    tls = f'tls {{ {files}, ca_file: "{folder}/client.pem", verify: true, timeout: 10 }}'
    with servers_in(folder, 1, tls) as servers:
        urls = [f"tls://localhost:{servers.ports[0]}"]
        own = both(tls_cert=folder / "client.pem", tls_key=folder / "client.key")
        for trust in ([], both(tls_ca=folder / "client.pem")):
            assert_refused(start(*group(urls), *own, *trust, ready=False), "TLS with the NATS")
        assert_refused(start(*group(servers.urls), ready=False), "TLS")
        assert_works(start(*group(urls), *own, *both(tls_ca=folder / "server.pem")), folder)


class NKey:
    """An Ed25519 key in NATS's text, for an operator (14), an account (0) or a user (20)."""

    def __init__(self, folder, kind):
        self.folder, seed = folder, os.urandom(32)
        (folder / f"{kind}.der").write_bytes(
            bytes.fromhex("302e020100300506032b657004220420") + seed
        )
        self.key = folder / f"{kind}.der"
        public = self.openssl(
            "pkey", "-inform", "DER", "-in", self.key, "-pubout", "-outform", "DER"
        )
        self.public = self.spell(bytes([kind << 3]) + public[-32:])
        self.seed = self.spell(bytes([18 << 3 | kind >> 2, kind << 6 & 255]) + seed)

    @staticmethod
    def openssl(*words):
        return subprocess.check_output(["openssl", *words])

    @staticmethod
    def spell(raw):
        checked = raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")
        return base64.b32encode(checked).decode().rstrip("=")

    def token(self, subject, kind, **nats):
        def part(data):
            return base64.urlsafe_b64encode(data).decode().rstrip("=")

        claims = {"iss": self.public, "sub": subject.public, "iat": 1}
        claims |= {"jti": hashlib.sha256(kind.encode()).hexdigest()}
        claims |= {"nats": {"type": kind, "version": 2, **nats}}
        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        text = ".".join(part(json.dumps(each).encode()) for each in (header, claims))
        (self.folder / "text").write_text(text)
        signing = "-sign", "-rawin", "-keyform", "DER", "-inkey", self.key
        return f"{text}.{part(self.openssl('pkeyutl', *signing, '-in', self.folder / 'text'))}"


def test_a_credentials_file(start, folder):
    (folder / "system").mkdir()
    operator, account, user = (NKey(folder, kind) for kind in (14, 0, 20))
    system = NKey(folder / "system", 0)
    unlimited = dict.fromkeys(["subs", "data", "payload"], -1)
    limits = unlimited | dict.fromkeys(
        ["conn", "disk_storage", "mem_storage", "streams", "consumer"], -1
    )
    settings = f"""operator: {operator.token(operator, "operator")}
        system_account: {system.public}
        resolver: MEMORY
        resolver_preload {{
            {account.public}: {operator.token(account, "account", limits=limits)}
            {system.public}: {operator.token(system, "account", limits=unlimited | {"conn": -1})}
        }}"""
    for name, issuer in (("right", account), ("wrong", user)):
        (folder / name).write_text(
            f"-----BEGIN NATS USER JWT-----\n{issuer.token(user, 'user', **unlimited)}\n"
            "------END NATS USER JWT------\n\n"
            f"-----BEGIN USER NKEY SEED-----\n{user.seed}\n------END USER NKEY SEED------\n"
        )
    with servers_in(folder, 1, settings) as servers:
        for name, cause in (
            ("wrong", "refuses our credentials"),
            ("text", "not a NATS credentials"),
        ):
            login = both(credentials_file=folder / name)
            assert_refused(start(*group(servers.urls), *login, ready=False), cause)
        daemon = start(*group(servers.urls), *both(credentials_file=folder / "right"))
        assert_works(daemon, folder)
        assert user.seed not in daemon.log
