import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import jdk.jfr.Recording;

/** Runs, allocates and waits in each way that the JDK reports, and records that in several chunks. */
public class Recorded {
    static volatile Object kept;
    static volatile long sum;

    static void spin() {
        for (int i = 0; i < 80_000_000; i++)
            sum += i;
    }

    static void descend(int depth) throws Exception {
        if (depth == 0)
            Thread.sleep(5);
        else
            descend(depth - 1);
    }

    static void allocate() {
        for (int i = 0; i < 20; i++)
            kept = new byte[1 << 20];
    }

    static Thread startUntil(Thread.State state, Runnable work) {
        Thread thread = new Thread(work, "wörker😀");
        thread.start();
        while (thread.getState() != state)
            Thread.yield();
        return thread;
    }

    static synchronized void enter() {}

    static void contend() throws Exception {
        Thread waiter;
        synchronized (Recorded.class) {
            waiter = startUntil(Thread.State.BLOCKED, Recorded::enter);
            Thread.sleep(20);
        }
        waiter.join();
        ReentrantLock lock = new ReentrantLock();
        lock.lock();
        waiter = startUntil(Thread.State.WAITING, lock::lock);
        lock.unlock();
        waiter.join();
    }

    static void receive() throws Exception {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
             Socket client = new Socket(server.getInetAddress(), server.getLocalPort());
             Socket peer = server.accept()) {
            peer.getOutputStream().write(1);
            client.getInputStream().read();
        }
    }

    public static void main(String[] arguments) throws Exception {
        try (Recording recording = new Recording()) {
            recording.enable("jdk.ExecutionSample").withPeriod(Duration.ofMillis(10));
            for (String name : ("ActiveSetting JVMInformation ObjectAllocationOutsideTLAB JavaMonitorEnter ThreadPark "
                                + "ThreadSleep SocketRead").split(" "))
                recording.enable("jdk." + name).withoutThreshold().withStackTrace();
            recording.start();
            spin();
            descend(100);
            allocate();
            try (Recording other = new Recording()) {
                other.start(); // ends the chunk
            }
            contend();
            LockSupport.parkNanos(1_000_000);
            receive();
            recording.dump(Path.of(arguments[0]));
        }
    }
}
