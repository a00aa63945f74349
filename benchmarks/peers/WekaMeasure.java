import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import weka.classifiers.functions.pace.NormalMixture;
import weka.core.matrix.DoubleVector;

/** Prints the seconds that Weka takes to fit the raw doubles in a file, after a warm-up. */
public class WekaMeasure {
    public static void main(String[] arguments) throws Exception {
        ByteBuffer bytes = ByteBuffer.wrap(Files.readAllBytes(Path.of(arguments[0])));
        double[] x = new double[bytes.capacity() / 8];
        bytes.order(ByteOrder.nativeOrder()).asDoubleBuffer().get(x);
        for (int round = 0; round < 3; round++) {
            fit(Arrays.copyOf(x, 400));
        }
        long start = System.nanoTime();
        fit(x);
        System.out.println((System.nanoTime() - start) / 1e9);
    }

    static void fit(double[] x) {
        new NormalMixture().fit(new DoubleVector(x), NormalMixture.NNMMethod);
    }
}
