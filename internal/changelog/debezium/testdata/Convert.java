import java.io.*;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.time.*;
import java.util.*;
import org.apache.kafka.connect.data.*;
import org.apache.kafka.connect.json.JsonConverter;

/** Reads lines with Kafka Connect's converter, and prints each one's field v, or after.v, as its schema says to take it. */
public class Convert {
  public static void main(String[] args) throws Exception {
    var converter = new JsonConverter();
    converter.configure(Map.of("schemas.enable", "true"), false);
    var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    for (String line : new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)).lines().toList()) {
      var read = converter.toConnectData("topic", line.getBytes(StandardCharsets.UTF_8));
      ConnectSchema.validateValue(read.schema(), read.value());
      var row = (Struct) read.value();
      if (row.schema().field("after") != null) row = row.getStruct("after");
      var schema = row.schema().field("v").schema();
      out.println(schema.type() + " " + show(schema, row.get("v")));
    }
  }

  static Object show(Schema schema, Object value) {
    if (value == null) return null;
    return switch (Objects.toString(schema.name())) {
      case Decimal.LOGICAL_NAME -> ((BigDecimal) value).toPlainString();
      case "io.debezium.time.Date" -> LocalDate.ofEpochDay((int) value);
      case "io.debezium.time.MicroTime" -> LocalTime.ofNanoOfDay(1000 * (long) value);
      case "io.debezium.time.MicroTimestamp" -> LocalDate.EPOCH.atStartOfDay().plusNanos(1000 * (long) value);
      case "io.debezium.time.NanoTimestamp" -> LocalDate.EPOCH.atStartOfDay().plusNanos((long) value);
      case "io.debezium.time.ZonedTimestamp" -> OffsetDateTime.parse((String) value).toInstant();
      case "io.debezium.data.Uuid" -> UUID.fromString((String) value);
      default -> switch (value) {
        case byte[] bytes -> HexFormat.of().formatHex(bytes);
        case Struct struct -> schema.fields().stream().map(f -> f.name() + "=" + show(f.schema(), struct.get(f))).toList();
        case List<?> list -> list.stream().map(item -> show(schema.valueSchema(), item)).toList();
        case Map<?, ?> map -> map.entrySet().stream()
            .map(e -> show(schema.keySchema(), e.getKey()) + ":" + show(schema.valueSchema(), e.getValue())).sorted().toList();
        default -> value;
      };
    };
  }
}
