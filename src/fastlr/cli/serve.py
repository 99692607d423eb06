"""`fastlr serve`: answer requests over HTTP until told to stop."""

import ipaddress
from argparse import Namespace

from fastlr.predictor import Predictor
from fastlr.support.errors import Option
from fastlr.support.extras import needing
from fastlr.support.sizes import in_bytes

with needing("serve", "starlette uvicorn httptools orjson"):
    from fastlr.serving import service
    from fastlr.serving.watching import Watched


def run(args: Namespace) -> None:
    def load() -> Predictor:
        predictor = Predictor.load(args.model)
        return predictor if args.threshold is None else predictor.with_threshold(args.threshold)

    max_body = in_bytes(args.max_body, Option("max_body", ...), "500K or 10M")
    model = Watched(load, args.model)
    with service.listen(args.host, args.port) as listener:
        address, port = listener.getsockname()[:2]
        guarded = args.allow_host or ipaddress.ip_address(address).is_loopback
        hosts = ["localhost", args.host, *args.allow_host] if guarded else None
        address = f"[{address}]" if ":" in address else address
        print(f"listening on http://{address}:{port}", flush=True)
        service.serve(service.Service(model, max_body, hosts), listener)
