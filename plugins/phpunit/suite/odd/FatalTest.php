<?php
final class FatalTest extends \PHPUnit\Framework\TestCase
{
    public function testFirst(): void { $this->assertTrue(true); }

    public function testMemory(): void { ini_set('memory_limit', '32M'); str_repeat('x', 1 << 27); }
}
