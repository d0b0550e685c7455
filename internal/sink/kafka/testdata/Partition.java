import org.apache.kafka.clients.producer.internals.BuiltInPartitioner;

/** Takes a number of partitions and some keys, and prints where Kafka's own producer puts each. */
public class Partition {
  public static void main(String[] args) {
    for (int i = 1; i < args.length; i++) System.out.println(BuiltInPartitioner.partitionForKey(args[i].getBytes(), Integer.parseInt(args[0])));
  }
}
