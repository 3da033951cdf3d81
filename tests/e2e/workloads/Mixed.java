import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.Deflater;

/** Usage: Mixed ROUNDS PART...; each round runs the parts in turn. */
public class Mixed {
    static volatile long sink;
    static final Object lock = new Object();
    static final byte[] noise = new byte[1 << 16];

    static long scramble(long x) {
        for (int i = 0; i < 20; i++) x = x * 6364136223846793005L + (x >>> 29); // line: scramble
        return x;
    }

    static void crunch() {
        long x = sink;
        for (int i = 0; i < 100_000; i++) x = scramble(x + i); // line: crunch
        sink = x;
    }

    static void squeeze() {
        Deflater deflater = new Deflater();
        deflater.setInput(noise);
        deflater.finish();
        sink = deflater.deflate(new byte[2 * noise.length]);
        deflater.end();
    }

    static int even(int depth) {
        return depth == 0 ? 1 : odd(depth - 1) + odd(depth - 1);
    }

    static int odd(int depth) {
        return depth == 0 ? 1 : even(depth - 1) + even(depth - 1);
    }

    static void streams() {
        sink = IntStream.range(0, 20_000).boxed().filter(n -> n % 3 != 0).map(n -> "n" + n)
                .collect(Collectors.groupingBy(String::length)).size();
    }

    static void fail(int depth) {
        if (depth == 0) throw new IllegalStateException();
        fail(depth - 1);
    }

    static void exceptions() {
        for (int i = 0; i < 300; i++) {
            try {
                fail(12);
            } catch (IllegalStateException e) {
                sink++;
            }
        }
    }

    static void garbage() {
        Map<Integer, byte[]> kept = new HashMap<>();
        for (int i = 0; i < 30_000; i++) kept.put(i % 5000, java.util.Arrays.copyOf(noise, 16 + i % 900));
        sink = kept.size();
    }

    static void hold() {
        synchronized (lock) {
            crunch();
        }
    }

    static void monitors() throws InterruptedException {
        Thread other = new Thread(Mixed::hold);
        other.start();
        hold();
        other.join();
    }

    static void nap() throws InterruptedException {
        Thread.sleep(20);
    }

    static void reserve() {
        sink = ByteBuffer.allocateDirect(4 << 20).capacity();
    }

    static void hop() {
        for (int i = 0; i < 10; i++) {
            Thread.yield();
            crunch();
        }
    }

    static int descend(int depth) {
        if (depth > 0) return descend(depth - 1) + 1;
        hop();
        return 0;
    }

    /** By reflection, so that JDK 17 compiles it. */
    static void virtual() throws Exception {
        for (int depth : new int[] {0, 600}) {
            Runnable task = () -> descend(depth);
            ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
        }
    }

    static void run(String part) throws Exception {
        switch (part) {
            case "crunch" -> crunch(); // line: run
            case "squeeze" -> squeeze();
            case "recurse" -> sink = even(18);
            case "streams" -> streams();
            case "exceptions" -> exceptions();
            case "garbage" -> garbage();
            case "monitors" -> monitors();
            case "nap" -> nap();
            case "reserve" -> reserve();
            case "virtual" -> virtual();
            default -> throw new IllegalArgumentException(part);
        }
    }

    public static void main(String[] arguments) throws Exception {
        new Random(1).nextBytes(noise);
        System.out.println("ready");
        for (int rounds = Integer.parseInt(arguments[0]); rounds > 0; rounds--) {
            for (int i = 1; i < arguments.length; i++) run(arguments[i]);
        }
    }
}
