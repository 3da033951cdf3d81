import java.io.IOException;
import java.io.PrintWriter;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.math.BigInteger;
import java.util.List;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Stages SECONDS: four stages in turn. Writes the CPU time of each to clock.folded. */
public class Stages {
    static final List<String> WORDS = IntStream.range(0, 20000).mapToObj(i -> "w" + i * 7919 % 10007).toList();
    static final Pattern PATTERN = Pattern.compile("w\\d*7\\b");
    static volatile Object result;

    static void stageEncode() {
        result = WORDS.stream().map(word -> new BigInteger(word, 36).pow(3).toString()).toList();
    }

    static void stageMatch() {
        result = PATTERN.matcher(String.join(" ", WORDS)).results().count();
    }

    static void stageSort() {
        result = WORDS.stream().sorted().toList();
    }

    static void stageCount() {
        result = WORDS.stream().collect(Collectors.groupingBy(word -> word, TreeMap::new, Collectors.counting()));
    }

    public static void main(String[] arguments) throws IOException {
        List<Runnable> stages = List.of(Stages::stageEncode, Stages::stageMatch, Stages::stageSort, Stages::stageCount);
        List<String> names = List.of("stageEncode", "stageMatch", "stageSort", "stageCount");
        long[] nanoseconds = new long[stages.size()];
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        while (System.nanoTime() < end) {
            for (int i = 0; i < stages.size(); i++) {
                long start = threads.getCurrentThreadCpuTime();
                stages.get(i).run();
                nanoseconds[i] += threads.getCurrentThreadCpuTime() - start;
            }
        }
        try (PrintWriter file = new PrintWriter("clock.folded")) {
            for (int i = 0; i < stages.size(); i++) {
                file.println(names.get(i) + " " + nanoseconds[i]);
            }
        }
    }
}
