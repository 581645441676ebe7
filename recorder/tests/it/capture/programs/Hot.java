import java.lang.management.ManagementFactory;

class Hot {
    static int sink;

    static int hotLeaf(int rounds) {
        int x = 1;
        for (int i = 0; i < rounds; i++) x = x * 31 + i;
        return x;
    }

    public static void main(String[] arguments) {
        var threads = ManagementFactory.getThreadMXBean();
        double seconds = arguments.length > 0 ? Double.parseDouble(arguments[0]) : 1;
        while (threads.getCurrentThreadCpuTime() < seconds * 1e9) sink += hotLeaf(3000000);
    }
}
