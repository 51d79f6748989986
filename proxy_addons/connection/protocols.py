"""Parses all traffic as HTTP or HTTPS. Replaces mitmproxy's addon, which would forward raw TCP and DNS."""

from mitmproxy.net.tls import starts_like_tls_record
from mitmproxy.proxy import layer, layers
from mitmproxy.proxy.layers.http import HTTPMode

from proxy_addons.patches.connection_pool import PartitionedHttpLayer


class HttpLayerSelector:
    def next_layer(self, selection: layer.NextLayer) -> None:
        context, data = selection.context, selection.data_client()
        if len(context.layers) == 1:
            selection.layer = PartitionedHttpLayer(context, HTTPMode.regular)
        elif len(data) < 3:
            return
        elif starts_like_tls_record(data) and not context.client.tls:
            tls_layer = layers.ServerTLSLayer(context)
            tls_layer.child_layer = layers.ClientTLSLayer(context)
            selection.layer = tls_layer
        else:
            selection.layer = PartitionedHttpLayer(context, HTTPMode.transparent)
