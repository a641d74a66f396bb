"""A second reader of the vault, written from docs/internals/formats.md. No verb prints a value."""

import ctypes
import hashlib
import io
import os
import struct

KEY_HEADING = b"cordon-master-key 1\n"
VAULT_HEADING = b"cordon-vault 1\n"


def keys(machine):
    """The root, and the current and previous keys of the vault."""
    data = (machine.state / "master.key").read_bytes()
    assert data.startswith(KEY_HEADING)
    assert hashlib.blake2b(data[:-16], digest_size=16).digest() == data[-16:]
    return struct.unpack("32s32s32s", data[len(KEY_HEADING) : -16])


def decrypt(data, key):
    """The plain text of a vault's file, or None if the key does not open it."""
    assert data.startswith(VAULT_HEADING)
    nonce, sealed = data[len(VAULT_HEADING) :][:24], data[len(VAULT_HEADING) + 24 :]
    plain = ctypes.create_string_buffer(len(sealed) - 16)
    size = ctypes.c_ulonglong
    failed = ctypes.CDLL("libsodium.so").crypto_aead_xchacha20poly1305_ietf_decrypt(
        plain, None, None, sealed, size(len(sealed)), VAULT_HEADING, size(len(VAULT_HEADING)),
        nonce, key,
    )  # fmt: skip
    return None if failed else plain.raw


def encrypt(plain, key):
    nonce, sealed = os.urandom(24), ctypes.create_string_buffer(len(plain) + 16)
    size = ctypes.c_ulonglong
    ctypes.CDLL("libsodium.so").crypto_aead_xchacha20poly1305_ietf_encrypt(
        sealed, None, plain, size(len(plain)), VAULT_HEADING, size(len(VAULT_HEADING)),
        None, nonce, key,
    )  # fmt: skip
    return VAULT_HEADING + nonce + sealed.raw


def blob(stream):
    return stream.read(int.from_bytes(stream.read(4), "big"))


def bodies(machine):
    """The body of each entry, by name."""
    data = (machine.state / "vault").read_bytes()
    _, current, previous = keys(machine)
    plain = decrypt(data, current)
    stream = io.BytesIO(decrypt(data, previous) if plain is None else plain)
    found = {}
    while name := blob(stream):
        stream.read(1 + 8)
        found[name[:-1].decode()] = blob(stream)
    return found


def login(machine, name):
    stream = io.BytesIO(bodies(machine)[name])
    fields = {key: blob(stream)[:-1].decode() for key in ("access", "refresh", "account", "digest")}
    return fields | dict(
        zip(("renew_at", "expires_at"), struct.unpack(">QQ", stream.read()), strict=True)
    )


def set_login_times(machine, name, renew_at, expires_at):
    """Makes a stored login older, so that a test need not wait for it or race with it."""
    path, key, body = machine.state / "vault", keys(machine)[1], bodies(machine)[name]
    aged = body[:-16] + struct.pack(">QQ", renew_at, expires_at)
    path.write_bytes(encrypt(decrypt(path.read_bytes(), key).replace(body, aged), key))
