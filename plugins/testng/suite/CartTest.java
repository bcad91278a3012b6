package shop;

import org.testng.*;
import org.testng.annotations.*;

public class CartTest {
    public static class Once implements IRetryAnalyzer {
        private int retries;
        public boolean retry(ITestResult result) { return retries++ < 1; }
    }

    public static class Till {
        @BeforeClass public void open() { throw new IllegalStateException("no till"); }
        @Test public void rings() {}
    }

    private int calls;

    @DataProvider public Object[][] prices() { return new Object[][] {{1, new Object()}, {2, new Object()}}; }

    @Test public void adds() {}
    @Test(retryAnalyzer = Once.class) public void settles() { Assert.assertEquals(++calls, 2); }
    @Test(retryAnalyzer = Once.class) public void totals() { Assert.assertEquals(3, 4); }
    @Test(dataProvider = "prices") public void costs(int price, Object item) { Assert.assertEquals(price, 1); }
    @Test(dependsOnMethods = "totals") public void ships() {}
}
