import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;
import java.util.Objects;
import org.postgresql.PGResultSetMetaData;

/**
 * Sends the statement through JDBC, to the URL in the first argument, for each customer in the
 * rest. Prints rows as psql -At does, and on standard error the format that each answer came in.
 */
public final class JdbcClient {
    private static final String STATEMENT = "SELECT p.id, c.name, p.total, p.placed"
            + " FROM purchase p JOIN customer c ON c.id = p.customer_id"
            + " WHERE p.customer_id = ? ORDER BY p.id";
    private static final DateTimeFormatter TIMESTAMP =
            DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss");

    private JdbcClient() {
    }

    private static void print(ResultSet rows) throws SQLException {
        boolean binary = ((PGResultSetMetaData) rows.getMetaData()).getFormat(4) == 1;

        System.err.println(binary ? "binary" : "text");
        while (rows.next()) {
            System.out.println(rows.getInt(1) + "|" + rows.getString(2) + "|"
                    + Objects.toString(rows.getBigDecimal(3), "") + "|"
                    + TIMESTAMP.format(rows.getObject(4, LocalDateTime.class)));
        }
    }

    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0]);
                PreparedStatement statement = connection.prepareStatement(STATEMENT)) {
            // The driver fetches in parts only inside a transaction.
            connection.setAutoCommit(statement.getFetchSize() == 0);
            for (int i = 1; i < arguments.length; i++) {
                statement.setInt(1, Integer.parseInt(arguments[i]));
                try (ResultSet rows = statement.executeQuery()) {
                    print(rows);
                }
            }
        }
    }
}
