package shop;

import java.io.File;
import java.util.concurrent.TimeoutException;
import org.junit.Assert;
import org.junit.Ignore;
import org.junit.Test;

/** Flaky, broken and stable tests. One name is the start of another. */
public class StockTest {
    @Test
    public void counts() {}

    @Test
    public void countsReturns() {
        Assert.assertEquals("returns", 3, 2);
    }

    @Test
    public void reserves() throws TimeoutException {
        if (new File(System.getenv("STATE"), "reserved").mkdir()) {
            throw new TimeoutException("no answer in 5 s");
        }
    }

    @Ignore
    @Test
    public void reorders() {}
}
