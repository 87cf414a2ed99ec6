"""The work that the Python consumers do for each order."""

import json
import os
import time
import urllib.request

DOWNSTREAM = os.environ.get("PRESSURE_DOWNSTREAM")


def charge(body: bytes) -> bool:
    """Charges one order, and returns whether that worked."""
    order = json.loads(body)
    time.sleep(0.1)  # stands for working out the price
    if DOWNSTREAM:
        try:
            urllib.request.urlopen(DOWNSTREAM, data=body, timeout=20).close()
        except OSError as error:
            print(f"the payment service failed: {error}")
            return False
    print(f"charged order {order['id']}")
    return True


def charge_or_give_up(body: bytes) -> None:
    """Tries for long enough to outlast a short outage, but not for ever."""
    for _ in range(8):
        if charge(body):
            return
        time.sleep(1)
    print(f"giving up on {body!r}")
