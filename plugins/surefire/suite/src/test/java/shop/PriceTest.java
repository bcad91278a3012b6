package shop;

import static org.junit.Assert.assertTrue;

import java.io.File;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;

/** One row is flaky, and its name is awkward. */
@RunWith(Parameterized.class)
public class PriceTest {
    @Parameterized.Parameter public String price;

    @Parameterized.Parameters(name = "{index}: {0}")
    public static Object[] prices() {
        return new Object[] {"1.5, net (a+b)", "2"};
    }

    @Test
    public void parses() {
        assertTrue("price not ready", price.equals("2") || !new File(System.getenv("STATE"), "row").mkdir());
    }
}
