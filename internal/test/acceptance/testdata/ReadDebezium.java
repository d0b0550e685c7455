import java.util.*;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.*;

/** Takes a CREATE TABLE and a query of one column, and prints what is left of the query's changelog. */
public class ReadDebezium {
  public static void main(String[] args) throws Exception {
    var settings = new Configuration();
    for (String key : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) settings.setString(key, "127.0.0.1");
    settings.setString("parallelism.default", "1");
    settings.setString("table.local-time-zone", "UTC");
    var flink = TableEnvironment.create(settings);
    flink.executeSql(args[0]);
    var rows = new ArrayList<String>();
    flink.executeSql(args[1]).collect().forEachRemaining(change -> {
      String row = change.getFieldAs(0);
      switch (change.getKind()) {
        case INSERT, UPDATE_AFTER -> rows.add(row);
        default -> {
          if (!rows.remove(row)) rows.add("retracted, but never sent: " + row);
        }
      }
    });
    rows.stream().sorted().forEach(System.out::println);
    System.exit(0);
  }
}
