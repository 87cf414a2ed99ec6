import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * A Kafka consumer on kafka-clients that hands its records to a thread pool.
 *
 * <p>Each poll commits the one before it, done or not, so a crash loses what waits in the pool.
 * --cure finishes a poll's records before it polls again.
 */
public final class KafkaPool {
  private static final String DOWNSTREAM = System.getenv("PRESSURE_DOWNSTREAM");
  private static volatile boolean stopping;

  private KafkaPool() {}

  /** Consumes until SIGTERM. */
  public static void main(String[] args) throws InterruptedException {
    boolean cure = List.of(args).contains("--cure");
    stopOnShutdown(Thread.currentThread());

    Properties settings = new Properties();
    settings.put("bootstrap.servers", System.getenv("PRESSURE_URL"));
    settings.put("group.id", System.getenv("PRESSURE_GROUP"));
    settings.put("auto.offset.reset", "earliest");
    settings.put("max.poll.records", "50");

    ExecutorService pool = Executors.newFixedThreadPool(4);
    try (KafkaConsumer<String, String> consumer =
        new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(System.getenv("PRESSURE_TOPIC")));
      while (!stopping) {
        List<Callable<Boolean>> orders = new ArrayList<>();
        for (ConsumerRecord<String, String> order : consumer.poll(Duration.ofMillis(500))) {
          orders.add(() -> chargeOrGiveUp(order.value()));
        }
        if (cure) {
          pool.invokeAll(orders);
        } else {
          orders.forEach(pool::submit);
        }
      }
    } finally {
      pool.shutdown();
      pool.awaitTermination(20, TimeUnit.SECONDS);
    }
  }

  private static void stopOnShutdown(Thread poller) {
    Runnable stop =
        () -> {
          stopping = true;
          try {
            poller.join();
          } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
          }
        };
    Runtime.getRuntime().addShutdownHook(new Thread(stop));
  }

  /** Tries for long enough to outlast a short outage, but not for ever. */
  private static boolean chargeOrGiveUp(String order) throws InterruptedException {
    for (int attempt = 0; attempt < 8; attempt++) {
      try {
        charge(order);
        return true;
      } catch (IOException e) {
        System.out.println("the payment service failed: " + e.getMessage());
        Thread.sleep(1000);
      }
    }
    System.out.println("giving up on " + order);
    return false;
  }

  private static void charge(String order) throws IOException, InterruptedException {
    Thread.sleep(100); // stands for working out the price
    if (DOWNSTREAM != null) {
      HttpURLConnection call = (HttpURLConnection) URI.create(DOWNSTREAM).toURL().openConnection();
      call.setReadTimeout(20_000);
      call.setDoOutput(true);
      call.getOutputStream().write(order.getBytes(StandardCharsets.UTF_8));
      call.getInputStream().close(); // throws on an error's status
    }
    System.out.println("charged order " + order);
  }
}
