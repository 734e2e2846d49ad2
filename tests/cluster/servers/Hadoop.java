import java.io.IOException;
import java.io.OutputStream;
import java.net.BindException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.service.Service;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.nodemanager.NodeManager;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;

/**
 * Runs a name node, a resource manager and a history server in one JVM, on free ports. The arguments are the cluster's
 * folder and the folder of the jars. Once it is ready it writes its addresses.
 *
 * <p>One node runs in the same JVM. With several, the arguments {@code data NUMBER} or {@code manager NUMBER} follow to run a
 * node's data node or its node manager, and tasks get the memory that a real cluster would give them.
 */
public class Hadoop {
    private static final int NODES = Integer.parseInt(System.getenv().getOrDefault("NODES", "1"));
    /** The folder of the KDC, if the cluster is to be secured. */
    private static final String KERBEROS = System.getenv("KERBEROS");
    private static final String PRINCIPAL = "hadoop/localhost@MILL.TEST";

    /** Held until all are chosen, so that no port is chosen twice. */
    private static final List<ServerSocket> reserved = new ArrayList<>();

    /** A free port below those that the kernel hands out, so that nothing takes it before its daemon does. */
    private static int port() throws IOException {
        while (true) {
            try {
                reserved.add(new ServerSocket(new Random().nextInt(10_000, 20_000), 1, InetAddress.getLoopbackAddress()));
                return reserved.get(reserved.size() - 1).getLocalPort();
            } catch (BindException taken) {
                // Another is tried.
            }
        }
    }

    private static String address() throws IOException {
        return "127.0.0.1:" + port();
    }

    private static final Map<String, Configuration> sites = new HashMap<>();

    private static void set(String site, String... settings) {
        for (String setting : settings) {
            String[] pair = setting.split("=", 2);
            sites.computeIfAbsent(site, name -> new Configuration(false)).set(pair[0], pair[1]);
        }
    }

    private static void configure(Path dir, String jars, String nameNode, String manager) throws IOException {
        String jvm = "@" + dir + "/jvm-options";
        set("core-site", "fs.defaultFS=hdfs://" + nameNode, "hadoop.tmp.dir=" + dir + "/tmp");
        set("hdfs-site",
                "dfs.replication=" + NODES,
                "dfs.namenode.acls.enabled=true",
                "dfs.permissions.superusergroup=" + System.getProperty("submitter.group"),
                "dfs.namenode.fs-limits.min-block-size=512",
                "dfs.namenode.http-address=" + address(),
                "dfs.datanode.address=127.0.0.1:0",
                "dfs.datanode.ipc.address=127.0.0.1:0",
                "dfs.datanode.http.address=127.0.0.1:0",
                "dfs.client.block.write.locateFollowingBlock.initial.delay.ms=20");
        set("yarn-site",
                "yarn.resourcemanager.hostname=127.0.0.1",
                "yarn.resourcemanager.address=" + manager,
                "yarn.resourcemanager.scheduler.address=" + address(),
                "yarn.resourcemanager.resource-tracker.address=" + address(),
                "yarn.resourcemanager.admin.address=" + address(),
                "yarn.resourcemanager.webapp.address=" + address(),
                "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms=100",
                "yarn.scheduler.minimum-allocation-mb=128",
                "yarn.nodemanager.hostname=localhost",
                "yarn.nodemanager.localizer.address=127.0.0.1:0",
                "yarn.nodemanager.webapp.address=127.0.0.1:0",
                "yarn.nodemanager.log-dirs=" + dir + "/containers",
                "yarn.nodemanager.aux-services=mapreduce_shuffle",
                "yarn.nodemanager.resource.memory-mb=9216",
                "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage=100",
                "yarn.nodemanager.admin-env=MALLOC_ARENA_MAX=4,LD_PRELOAD=" + dir + "/loopback.so");
        set("mapred-site",
                "mapreduce.framework.name=yarn",
                "mapreduce.application.classpath=" + dir + "/conf," + jars + "/*",
                "mapreduce.shuffle.port=0",
                "mapreduce.jobhistory.address=" + address(),
                "mapreduce.jobhistory.admin.address=" + address(),
                "mapreduce.jobhistory.webapp.address=" + address(),
                "mapreduce.client.submit.file.replication=" + NODES,
                "mapreduce.client.progressmonitor.pollinterval=200",
                "mapreduce.task.io.sort.mb=16",
                "mapreduce.map.maxattempts=2",
                "mapreduce.reduce.maxattempts=2",
                "mapreduce.map.speculative=false",
                "mapreduce.reduce.speculative=false",
                "mapreduce.map.memory.mb=1024",
                "mapreduce.reduce.memory.mb=1024",
                "mapreduce.map.java.opts=-Xmx256m " + jvm,
                "mapreduce.reduce.java.opts=-Xmx256m " + jvm,
                "yarn.app.mapreduce.am.resource.mb=1536",
                "yarn.app.mapreduce.am.command-opts=-Xmx256m " + jvm,
                "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms=100");
        set("capacity-scheduler",
                "yarn.scheduler.capacity.root.queues=default",
                "yarn.scheduler.capacity.root.default.capacity=100",
                "yarn.scheduler.capacity.maximum-am-resource-percent=0.5",
                "yarn.scheduler.capacity.node-locality-delay=-1");
        if (NODES > 1) {
            enlarge(jvm);
        }
        if (KERBEROS != null) {
            secure();
        }
        for (Map.Entry<String, Configuration> site : sites.entrySet()) {
            try (OutputStream out = Files.newOutputStream(dir.resolve("conf/" + site.getKey() + ".xml"))) {
                site.getValue().writeXml(out);
            }
        }
        for (ServerSocket socket : reserved) {
            socket.close();
        }
    }

    /** A node has room for one task beside an application master, and is soon missed when it dies. */
    private static void enlarge(String jvm) {
        set("hdfs-site",
                "dfs.client.block.write.replace-datanode-on-failure.best-effort=true",
                "dfs.namenode.heartbeat.recheck-interval=2000",
                "dfs.heartbeat.interval=1");
        set("yarn-site",
                "yarn.nodemanager.resource.memory-mb=3456",
                "yarn.scheduler.maximum-allocation-mb=3456",
                "yarn.nm.liveness-monitor.expiry-interval-ms=15000",
                "yarn.client.nodemanager-connect.max-wait-ms=5000",
                "yarn.client.nodemanager-connect.retry-interval-ms=1000",
                "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms=300");
        set("core-site", "ipc.client.connect.max.retries=3", "io.file.buffer.size=131072");
        set("mapred-site",
                "mapreduce.task.io.sort.mb=640",
                "mapreduce.task.io.sort.factor=100",
                "mapreduce.job.reduce.slowstart.completedmaps=1",
                "mapreduce.map.maxattempts=4",
                "mapreduce.reduce.maxattempts=4",
                "mapreduce.map.memory.mb=1536",
                "mapreduce.reduce.memory.mb=1536",
                "mapreduce.map.java.opts=-Xmx1g " + jvm,
                "mapreduce.reduce.java.opts=-Xmx1g " + jvm,
                "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms=300");
    }

    /** Calls and data are encrypted too. The daemons share one principal, as they share one JVM. */
    private static void secure() {
        String keytab = KERBEROS + "/servers.keytab";
        set("core-site", "hadoop.security.authentication=kerberos", "hadoop.rpc.protection=privacy");
        set("hdfs-site",
                "dfs.block.access.token.enable=true",
                "dfs.data.transfer.protection=privacy",
                "dfs.encrypt.data.transfer.cipher.suites=AES/CTR/NoPadding",
                "ignore.secure.ports.for.testing=true",
                "dfs.web.authentication.kerberos.principal=HTTP/localhost@MILL.TEST",
                "dfs.web.authentication.kerberos.keytab=" + keytab);
        for (String daemon : List.of("dfs.namenode", "dfs.datanode")) {
            set("hdfs-site", daemon + ".kerberos.principal=" + PRINCIPAL, daemon + ".keytab.file=" + keytab);
        }
        for (String daemon : List.of("yarn.resourcemanager", "yarn.nodemanager")) {
            set("yarn-site", daemon + ".principal=" + PRINCIPAL, daemon + ".keytab=" + keytab);
        }
        set("mapred-site", "mapreduce.jobhistory.principal=" + PRINCIPAL, "mapreduce.jobhistory.keytab=" + keytab);
    }

    private static void startPart(Path dir, String part, String node) throws IOException {
        Configuration conf = part.equals("data") ? new HdfsConfiguration() : new YarnConfiguration(new JobConf());
        conf.set("hadoop.tmp.dir", dir + "/tmp/" + node);
        conf.set("yarn.nodemanager.log-dirs", dir + "/containers/" + node);
        if (part.equals("data")) {
            DataNode.createDataNode(new String[0], conf);
        } else {
            start(new NodeManager(), conf);
        }
    }

    private static <S extends Service> S start(S service, Configuration conf) {
        service.init(conf);
        service.start();
        return service;
    }

    private static void serve(Path dir, String jars) throws Exception {
        String nameNode = address(), manager = address();
        configure(dir, jars, nameNode, manager);
        // Lets the daemons share one JVM's metrics.
        DefaultMetricsSystem.setMiniClusterMode(true);

        NameNode.format(new HdfsConfiguration());
        NameNode names = NameNode.createNameNode(new String[0], new HdfsConfiguration());
        ResourceManager resources = start(new ResourceManager(), new YarnConfiguration());
        Files.writeString(dir.resolve("masters"), "");
        if (NODES == 1) {
            startPart(dir, "data", "1");
            startPart(dir, "manager", "1");
        }
        while (names.isInSafeMode() || names.getNamesystem().getNumLiveDataNodes() < NODES
                || resources.getResourceScheduler().getNumClusterNodes() < NODES) {
            Thread.sleep(100);
        }
        FileSystem files = FileSystem.get(new HdfsConfiguration());
        for (String user : List.of(System.getProperty("submitter"), "analyst")) {
            var home = new org.apache.hadoop.fs.Path("/user/" + user);
            files.mkdirs(home);
            files.setOwner(home, user, user);
        }
        String staging = "/tmp/hadoop-yarn/staging";
        for (String shared : List.of("/yarn", "/tmp", "/tmp/hadoop-yarn", staging, staging + "/history")) {
            FileSystem.mkdirs(files, new org.apache.hadoop.fs.Path(shared), new FsPermission("1777"));
        }
        start(new JobHistoryServer(), new JobConf());
        Files.move(Files.writeString(dir.resolve("new"), nameNode + " " + manager + "\n"), dir.resolve("addresses"));
    }

    public static void main(String[] args) {
        if (KERBEROS == null) {
            // Otherwise the account of the containers would be HDFS's superuser.
            System.setProperty("HADOOP_USER_NAME", "hdfs");
        }
        try {
            if (args.length == 2) {
                serve(Path.of(args[0]), args[1]);
            } else {
                startPart(Path.of(args[0]), args[2], args[3]);
            }
        } catch (Throwable cause) {
            // The daemons that did start would keep the JVM alive.
            cause.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }
}
