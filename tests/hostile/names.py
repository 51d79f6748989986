"""A DNS server that records its queries."""

import threading
from collections import defaultdict
from ipaddress import IPv4Address
from socketserver import UDPServer

from mitmproxy import dns

from harness.clients import wait_until


class NameServer(UDPServer):
    """`answers[name]` lists successive answers; the last repeats. `queried_names` records each query."""

    def __init__(self, address):
        super().__init__((address, 53), None)
        self.queried_names, self.answers = [], defaultdict(list)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, peer):
        query = dns.DNSMessage.unpack(request[0])
        question = query.questions[0]
        self.queried_names.append(question.name)
        answers, addresses = self.answers[question.name], []
        if answers and question.type == dns.types.A:
            addresses = answers.pop(0) if answers[1:] else answers[0]
        records = [dns.ResourceRecord.A(question.name, IPv4Address(address), ttl=0) for address in addresses]
        self.socket.sendto((query.succeed(records) if answers else query.fail(3)).packed, peer)


def assert_only_allowed_names_resolved(agent, hostile_site, name_server):
    """Requires a policy that lets `agent` read `*.dns.test`."""

    def add_page(domain):
        return hostile_site.add_page(f"""<img src=http://a.{domain}><img src=https://b.{domain}><iframe src=http://c.{domain}></iframe>
            <script>new WebSocket('ws://d.{domain}')</script>""")

    agent.open(add_page("denied.test"))
    agent.open("http://e.denied.test", expected_error="DENIED")
    agent.open(add_page("dns.test"))
    wait_until(lambda: {"a.dns.test", "b.dns.test", "c.dns.test"} <= set(name_server.queried_names))
    assert not [name for name in name_server.queried_names if "denied" in name]
