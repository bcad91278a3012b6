package shop;

import static org.junit.Assert.assertEquals;

import java.io.File;
import java.net.ConnectException;
import org.junit.Ignore;
import org.junit.Test;

/** Flaky, broken and stable tests. One name is the start of another. */
public class CartTest {
    @Test
    public void adds() {}

    @Test
    public void addsTax() {
        assertEquals(20, 19);
    }

    @Test
    public void syncs() throws Exception {
        if (new File(System.getenv("STATE"), "flaky").mkdir()) {
            throw new ConnectException("Connection refused");
        }
    }

    @Test
    public void syncsTwice() {
        if (System.getenv("CRASH") != null) {
            Runtime.getRuntime().halt(3);
        }
    }

    @Ignore
    @Test
    public void ships() {}
}
