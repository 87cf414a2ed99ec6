"""A Kafka consumer on confluent-kafka, with the client's default offset store.

The client stores an offset when it hands a message over, and commits it in the
background. A crash can then lose the order in hand. --cure stores it afterwards.
"""

import os
import signal
import sys
import threading

from confluent_kafka import Consumer, KafkaException

from billing import charge_or_give_up


def main(cure: bool) -> None:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())

    consumer = Consumer(
        {
            "bootstrap.servers": os.environ["PRESSURE_URL"],
            "group.id": os.environ["PRESSURE_GROUP"],
            "auto.offset.reset": "earliest",
            "enable.auto.offset.store": not cure,
        }
    )
    consumer.subscribe([os.environ["PRESSURE_TOPIC"]])
    while not stopping.is_set():
        message = consumer.poll(1.0)
        if message is None:
            continue
        if message.error():
            print(f"consumer error: {message.error()}")
            continue
        charge_or_give_up(message.value() or b"")
        if cure:
            try:
                consumer.store_offsets(message)
            except KafkaException as error:  # the partition has moved
                print(f"offset not stored: {error}")
    consumer.close()


if __name__ == "__main__":
    main(cure="--cure" in sys.argv)
