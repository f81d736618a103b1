"""Create, list, test and delete webhooks. Only this command can set their addresses, so no API key can."""

import argparse
import asyncio
import sys
import time

import httpx2

from service.cli.database import open_command_database
from service.cli.options import add_tenant_option
from service.errors import DamagedRecordError, SetupError
from service.settings import load_settings
from service.store import outbox, webhooks
from service.store.cipher import RecordCipher, open_cipher
from service.store.database import Database
from service.store.keyring import Keyring
from service.store.tenants import DEFAULT_TENANT
from service.store.webhooks import Endpoint, EventType, Webhook
from service.webhooks.dispatcher import SEND_TIMEOUT_SECONDS
from service.webhooks.sender import build_payload, send_message

TEST_EVENT_TYPE = "webhook.test"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    create = actions.add_parser("create", help="subscribe a URL to events, and print its signing secret, once")
    create.add_argument("url", type=_parse_url, metavar="URL")
    create.add_argument(
        "--event", action="append", required=True, choices=[*map(str, EventType)], help="may be repeated"
    )
    add_tenant_option(create)
    create.set_defaults(action=_create_webhook)
    listing = actions.add_parser("list", help="show the webhooks, and how many messages wait for each")
    add_tenant_option(listing, default_description="all tenants")
    listing.set_defaults(action=_list_webhooks)
    for name, action, summary in (
        ("test", _test_webhook, f"send a {TEST_EVENT_TYPE} event, and exit with 1 unless it is accepted"),
        ("delete", _delete_webhook, "delete a webhook and its undelivered messages"),
    ):
        subparser = actions.add_parser(name, help=summary)
        subparser.add_argument("id", metavar="ID", help="from `evenlight webhooks list`")
        subparser.set_defaults(action=action)


def run(args: argparse.Namespace) -> int:
    settings = load_settings()
    with open_command_database(settings, create=args.action is _create_webhook) as database:
        status: int = args.action(database, open_cipher(database, Keyring(settings)), args)
    return status


def _parse_url(text: str) -> str:
    try:
        url = httpx2.URL(text)
    except httpx2.InvalidURL as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 2**16 or len(text.split()) > 1:
        raise argparse.ArgumentTypeError("use an absolute http:// or https:// URL without spaces")
    return str(url)


def _create_webhook(database: Database, cipher: RecordCipher, args: argparse.Namespace) -> int:
    webhook, endpoint = webhooks.create_webhook(database, cipher, args.tenant or DEFAULT_TENANT, args.url, args.event)
    print(endpoint.secret)
    print(
        f"Added {webhook.id} to the tenant {webhook.tenant}. Save the signing secret now: it is shown only once.",
        file=sys.stderr,
    )
    return 0


def _list_webhooks(database: Database, cipher: RecordCipher, args: argparse.Namespace) -> int:
    pending_counts = outbox.count_messages(database)
    print(f"{'ID':16} {'TENANT':16} {'PENDING':>7} {'EVENTS':32} URL")
    for webhook in webhooks.list_webhooks(database):
        if args.tenant in (None, webhook.tenant):
            endpoint = _decrypt_endpoint(cipher, webhook)
            url = httpx2.URL(endpoint.url).copy_with(userinfo=b"") if endpoint else "(damaged)"
            print(f"{webhook.id:16} {webhook.tenant:16} {pending_counts[webhook.id]:7} {webhook.event_types:32} {url}")
    return 0


def _test_webhook(database: Database, cipher: RecordCipher, args: argparse.Namespace) -> int:
    webhook = _find_webhook(database, args.id)
    if not (endpoint := _decrypt_endpoint(cipher, webhook)):
        raise SetupError(f"The stored URL of {webhook.id} is damaged. Delete the webhook, and create it again.")
    payload = build_payload(TEST_EVENT_TYPE, time.time(), {"tenant": webhook.tenant})
    cause = asyncio.run(send_message(endpoint, outbox.generate_message_id(), payload, SEND_TIMEOUT_SECONDS))
    print(f"Not delivered: {cause}." if cause else f"Delivered a {TEST_EVENT_TYPE} event.")
    return 1 if cause else 0


def _delete_webhook(database: Database, _: RecordCipher, args: argparse.Namespace) -> int:
    webhook = _find_webhook(database, args.id)
    webhooks.delete_webhook(database, webhook)
    print(f"Deleted {webhook.id}, of the tenant {webhook.tenant}.")
    return 0


def _find_webhook(database: Database, webhook_id: str) -> Webhook:
    for webhook in webhooks.list_webhooks(database):
        if webhook.id == webhook_id:
            return webhook
    raise SetupError(f"No webhook has the id {webhook_id}. `evenlight webhooks list` shows the ids.")


def _decrypt_endpoint(cipher: RecordCipher, webhook: Webhook) -> Endpoint | None:
    try:
        return webhook.decrypt_endpoint(cipher)
    except DamagedRecordError:
        return None
