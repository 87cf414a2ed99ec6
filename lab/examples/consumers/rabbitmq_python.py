"""A RabbitMQ consumer on pika, with auto_ack.

The broker forgets a message as it sends it, and sends without limit. A consumer
that stops loses all that it was sent. --cure acknowledges after the work.
"""

import os
import signal
import sys
import threading

import pika
from pika.exceptions import AMQPConnectionError

from billing import charge_or_give_up


def consume(stopping: threading.Event, auto_ack: bool) -> None:
    queue = os.environ["PRESSURE_TOPIC"]
    parameters = pika.URLParameters(os.environ["PRESSURE_URL"])
    with pika.BlockingConnection(parameters) as connection:
        channel = connection.channel()
        channel.queue_declare(queue, durable=True)
        channel.basic_qos(prefetch_count=10)
        for method, _, body in channel.consume(
            queue, auto_ack=auto_ack, inactivity_timeout=1
        ):
            if method and method.delivery_tag and body:
                charge_or_give_up(body)
                if not auto_ack:
                    channel.basic_ack(method.delivery_tag)
            if stopping.is_set():
                return


def main(cure: bool) -> None:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())

    while not stopping.is_set():
        try:
            consume(stopping, auto_ack=not cure)
        except AMQPConnectionError as error:
            print(f"connection lost: {error!r}")
            stopping.wait(1)


if __name__ == "__main__":
    main(cure="--cure" in sys.argv)
