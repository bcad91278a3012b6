<?php
namespace Shop;

final class CartTest extends \PHPUnit\Framework\TestCase
{
    public function testAdds(): void { $this->assertSame(2, 1 + 1); }

    public function testAddsTax(): void { $this->assertSame('net', 'gross'); }

    public function testFlaky(): void
    {
        $counter = getenv('STATE') . '/flaky';
        file_put_contents($counter, 'x', FILE_APPEND);
        if (strlen(file_get_contents($counter)) % 2 === 1) {
            throw new \RuntimeException('Connection refused');
        }
        $this->assertTrue(true);
    }

    /** @dataProvider prices */
    public function testPrice(int $price): void { $this->assertGreaterThan(0, $price); }

    public static function prices(): array { return [[1], 'a "b" (c) [d]/e+' => [-1], 'a' => [2]]; }

    public function testSkipped(): void { $this->markTestSkipped('later'); }

    public function testRisky(): void {}
}
