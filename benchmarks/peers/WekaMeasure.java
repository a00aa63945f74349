import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import weka.classifiers.functions.pace.ChisqMixture;
import weka.classifiers.functions.pace.MixtureDistribution;
import weka.classifiers.functions.pace.NormalMixture;
import weka.core.matrix.DoubleVector;

/** Given a family and a file of raw doubles, prints the best time of a fit after a warm-up. */
public class WekaMeasure {
    public static void main(String[] arguments) throws Exception {
        ByteBuffer bytes = ByteBuffer.wrap(Files.readAllBytes(Path.of(arguments[1])));
        double[] x = new double[bytes.capacity() / 8];
        bytes.order(ByteOrder.nativeOrder()).asDoubleBuffer().get(x);
        bestTime(arguments[0], Arrays.copyOf(x, Math.min(x.length, 300)));
        System.out.println(bestTime(arguments[0], x));
    }

    static double bestTime(String family, double[] x) {
        double best = Double.MAX_VALUE;
        for (double spent = 0; spent < 1; ) {
            MixtureDistribution mixture =
                family.equals("normal") ? new NormalMixture() : new ChisqMixture();
            long start = System.nanoTime();
            mixture.fit(new DoubleVector(x.clone()), MixtureDistribution.NNMMethod);
            double seconds = (System.nanoTime() - start) / 1e9;
            best = Math.min(best, seconds);
            spent += seconds;
        }
        return best;
    }
}
