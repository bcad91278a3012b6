using System;
using NUnit.Framework;

namespace Shop
{
    [TestFixture]
    public class CartTests
    {
        [Test] public void Adds() { }
        [Test] public void Throws() { throw new InvalidOperationException("the cart is closed"); }
        [Test, Ignore("later")] public void Ships() { }
        [Test] public void Wavers() { Assert.Inconclusive(); }
        [TestCase(1.5), TestCase(2.5)] public void Totals(double price) { Assert.AreEqual(1.5, price); }
    }

    [TestFixture]
    public class TillTests
    {
        [TestFixtureSetUp] public void Open() { throw new Exception("no till"); }
        [Test] public void Rings() { }
    }
}
