"""What mcphost asks of macOS. These run on any system, so they show which calls are made and not how macOS answers."""

import errno
import fcntl
import os
import ssl
import sys
from contextlib import closing

import pytest
import trustme
import truststore

from mcphost import network
from mcphost.files import write_atomically
from mcphost.store.database import Database

FULL_SYNC = 51


@pytest.fixture
def macos(app, monkeypatch):
    network.trusting_context.cache_clear()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(fcntl, "F_FULLFSYNC", FULL_SYNC, raising=False)
        yield patch
    network.trusting_context.cache_clear()


def tls_context():
    return network.route("https://127.0.0.1")["verify"]


def test_the_keychain_judges_certificates(macos):
    context = tls_context()
    assert type(context) is truststore.SSLContext
    assert context.verify_mode == ssl.CERT_REQUIRED
    assert context.check_hostname


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"])
def test_an_authority_that_a_variable_names_is_still_trusted(macos, variable):
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    macos.setenv(variable, "ca.pem")
    certificate = ssl.PEM_cert_to_DER_cert(authority.cert_pem.bytes().decode())
    assert certificate in tls_context().get_ca_certs(binary_form=True)


def test_a_folder_of_authorities_is_left_to_openssl_which_alone_reads_it(app, macos):
    macos.setenv("SSL_CERT_DIR", str(app.folder))
    assert type(tls_context()) is ssl.SSLContext


def test_a_replaced_file_and_then_its_folder_are_flushed_from_the_drives_cache(app, macos):
    flushed = []
    macos.setattr(fcntl, "fcntl", lambda descriptor, call: flushed.append((os.fstat(descriptor).st_ino, call)))
    path = app.folder / "config.toml"
    write_atomically(path, "new")
    assert flushed == [(path.stat().st_ino, FULL_SYNC), (app.folder.stat().st_ino, FULL_SYNC)]


def test_a_folder_that_cannot_flush_its_cache_is_still_written_to(app, macos):
    def unsupported(descriptor, call):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    macos.setattr(fcntl, "fcntl", unsupported)
    write_atomically(app.folder / "config.toml", "new")
    assert (app.folder / "config.toml").read_text() == "new"


@pytest.mark.parametrize("exclusive", [False, True], ids=["store", "journal"])
def test_sqlite_is_told_to_flush_the_drives_cache(tmp_path, exclusive):
    with closing(Database(tmp_path / "db", [], exclusive=exclusive)) as database:
        assert database.value("PRAGMA fullfsync") == 1
