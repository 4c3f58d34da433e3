# Packages for workloads.py. Each has a `python` or a `shell` workload, written for this corpus.
#
# with: more packages to install. pin: what to ask for, if not the name. archspec: the CPU that the
# solver is told of, by default x86_64. kept_aside: it was first scored unseen.

# From conda-forge. Those that are kept aside were chosen before they were measured.

astropy-base:
  python: |
    from astropy import coordinates as c, convolution, units as u
    print(c.SkyCoord(10 * u.deg, 41 * u.deg).galactic)
    print(convolution.convolve(x, convolution.Gaussian2DKernel(2)).sum())
av:
  kept_aside: true
  python: |
    import av
    with av.open("a.mp4", "w") as out:
        stream = out.add_stream("libx264", rate=25, width=64, height=64)
        for n in range(10):
            frame = av.VideoFrame.from_ndarray(np.dstack([image] * 3), format="rgb24")
            out.mux(stream.encode(frame))
        out.mux(stream.encode())
    print(sum(f.to_ndarray(format="rgb24").sum() for f in av.open("a.mp4").decode()))
awkward-cpp:
  with: [awkward]
  python: |
    import awkward as ak
    a = ak.unflatten(x.ravel(), [64] * 64)
    print(ak.sum(a, axis=1), ak.sort(a), ak.argmax(a, axis=1), ak.combinations(a[:, :4], 2))
    print(ak.from_json("[[1.5, 2], [3]]"))
blake3:
  python: |
    import blake3
    print(blake3.blake3(data).hexdigest())
bottleneck:
  kept_aside: true
  python: |
    import bottleneck as bn
    print(bn.nanmean(x), bn.move_std(x, 5).shape, bn.move_median(x, 5).shape, bn.rankdata(x).sum())
catboost:
  python: |
    import catboost
    print(catboost.CatBoostRegressor(iterations=5, verbose=0, thread_count=1).fit(x, y).predict(x[:2]))
cryptography:
  kept_aside: true
  python: |
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec, rsa
    from cryptography.hazmat.primitives.ciphers import aead
    for cipher in aead.AESGCM, aead.ChaCha20Poly1305:
        cipher(bytes(32)).encrypt(bytes(12), data, None)
    ec.generate_private_key(ec.SECP256R1()).sign(data, ec.ECDSA(hashes.SHA256()))
    rsa.generate_private_key(65537, 2048)
cython-blis:
  python: |
    import blis.py
    print(blis.py.gemm(x, x).sum(), blis.py.gemm(x.astype("f4"), x.astype("f4")).sum())
datafusion:
  with: [pyarrow <20]
  python: |
    import datafusion
    context = datafusion.SessionContext()
    context.from_pydict({"k": [n % 7 for n in range(999)], "v": list(range(999))}, "t")
    print(context.sql("select k, sum(v), md5(cast(k as text)) from t group by k order by k").collect())
embree:
  kept_aside: true
  python: |
    import ctypes, sys
    embree = ctypes.CDLL(sys.prefix + "/lib/libembree4.so")
    P = ctypes.c_void_p
    for name in "Device", "Scene", "Geometry":
        getattr(embree, "rtcNew" + name).restype = P
    embree.rtcSetNewGeometryBuffer.restype = P
    device = P(embree.rtcNewDevice(None))
    scene, mesh = P(embree.rtcNewScene(device)), P(embree.rtcNewGeometry(device, 0))
    for kind, form, values in (1, 0x9003, x.astype("f4")), (0, 0x5003, np.arange(300, dtype="u4")):
        ctypes.memmove(embree.rtcSetNewGeometryBuffer(mesh, kind, 0, form, P(12), P(300 if kind else 100)), values.ctypes.data, 3600 if kind else 1200)
    embree.rtcCommitGeometry(mesh), embree.rtcAttachGeometry(scene, mesh), embree.rtcCommitScene(scene)
    assert embree.rtcGetDeviceError(device) == 0
faiss-cpu:
  python: |
    import faiss
    points = rng.random((2000, 32), "f4")
    for kind in "Flat", "HNSW8", "IVF8,PQ4x4", "SQ8":
        index = faiss.index_factory(32, kind)
        index.train(points), index.add(points), index.search(points[:30], 3)
fasttext:
  python: |
    import fasttext
    open("t", "w").write("".join(f"__label__{n % 2} word{n % 6} other{n % 5}\n" for n in range(500)))
    print(fasttext.train_supervised("t", thread=1, verbose=0).get_sentence_vector("word1").sum())
ffmpeg:
  kept_aside: true
  shell: >-
    ffmpeg -v error -f lavfi -i testsrc=d=0.4:s=128x128 -f lavfi -i sine=d=0.4 -pix_fmt yuv420p
    -c:v libx264 -c:a aac a.mp4 && ffmpeg -v error -i a.mp4 -vf scale=64:64 -c:v libvpx-vp9 -c:a libopus b.webm
gensim:
  python: |
    from gensim.models import Word2Vec
    text = [[f"w{n}" for n in rng.integers(0, 50, 20)] for _ in range(200)]
    print(Word2Vec(text, vector_size=32, workers=1).wv.most_similar("w1")[0])
gh:
  shell: gh --version && gh help environment && gh completion -s bash
gmpy2:
  kept_aside: true
  python: |
    import gmpy2
    n = gmpy2.mpz(3) ** 50000
    print(gmpy2.popcount(n * n), gmpy2.powmod(7, n % 2**2000, 2**2203 - 1) % 9, gmpy2.sin(gmpy2.mpfr(2, 900)))
grpcio:
  with: [protobuf]
  python: |
    import concurrent.futures, grpc
    from google.protobuf import struct_pb2
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(1))
    echo = {"echo": grpc.unary_unary_rpc_method_handler(lambda request, _: request)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("s", echo)])
    server.add_insecure_port("unix:socket"), server.start()
    message = struct_pb2.Struct()
    message.update({str(n): n for n in range(99)})
    with grpc.insecure_channel("unix:socket", compression=grpc.Compression.Gzip) as channel:
        print(len(struct_pb2.Struct.FromString(channel.unary_unary("/s/echo")(message.SerializeToString()))))
    server.stop(0)
h5py:
  python: |
    import h5py
    with h5py.File("a.h5", "w") as file:
        print(file.create_dataset("x", data=x, compression="gzip", shuffle=True).astype("f2")[:].sum())
highspy:
  kept_aside: true
  python: |
    import highspy
    model = highspy.Highs()
    v = [model.addIntegral(0, 9) for _ in range(12)]
    for row in x[:8]:
        model.addConstr(sum(float(a) * each for a, each in zip(row, v)) <= 20)
    model.maximize(sum(v))
hnswlib:
  python: |
    import hnswlib
    index = hnswlib.Index("l2", 64)
    index.init_index(64), index.add_items(x), index.knn_query(x, k=2)
imagecodecs:
  python: |
    import imagecodecs as codecs
    picture = np.dstack([image] * 3)
    for name in "jpeg8 png webp jpeg2k jpegxl avif".split():
        getattr(codecs, name + "_decode")(getattr(codecs, name + "_encode")(picture))
    for name in "zstd lz4 brotli blosc deflate zlibng".split():
        getattr(codecs, name + "_decode")(getattr(codecs, name + "_encode")(data))
jaxlib:
  kept_aside: true
  pin: jaxlib=*=cpu*
  with: [jax]
  python: |
    import jax, jax.numpy as jnp
    print(jax.jit(lambda a: jnp.tanh(a @ a).sum())(x), jnp.linalg.svd(x)[1][0])
libvips:
  shell: >-
    vips gaussnoise a.v 200 200 && vips cast a.v b.v uchar && vips gaussblur b.v c.png 2 &&
    vips resize c.png d.jpg 0.4 && vips copy d.jpg e.webp
llama.cpp:
  pin: llama.cpp=*=cpu*
  python: |
    import ctypes, sys
    ggml = ctypes.CDLL(sys.prefix + "/lib/libggml.so", ctypes.RTLD_GLOBAL)
    llama = ctypes.CDLL(sys.prefix + "/lib/libllama.so")
    llama.llama_backend_init()
    source, target, L = x.astype("f4"), np.zeros(99999, "u1"), ctypes.c_int64
    for kind in 2, 8, 12:
        ggml.ggml_quantize_chunk(kind, source.ctypes, target.ctypes, L(0), L(16), L(256), None)
lxml:
  kept_aside: true
  python: |
    from lxml import etree, html
    tree = etree.fromstring("<a>" + "<b n='1'>é</b>" * 999 + "</a>")
    print(tree.xpath("sum(//b/@n)"), len(html.fromstring(etree.tostring(tree, encoding="utf-16").decode("utf-16").partition("?>")[2])))
matplotlib-base:
  python: |
    from matplotlib.figure import Figure
    figure = Figure()
    axes = figure.subplots()
    axes.imshow(x), axes.contour(x), axes.plot(y), figure.savefig("a.png")
meilisearch:
  shell: meilisearch --version && meilisearch --help
mongodb:
  kept_aside: true
  shell: mongod --version && mkdir db && mongod --dbpath db --repair --nounixsocket
netcdf4:
  python: |
    import netCDF4
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("n", 64)
        file.createVariable("x", "f4", ("n", "n"), compression="zlib")[:] = x
    print(netCDF4.Dataset("a.nc")["x"][:].sum())
nodejs:
  shell: >-
    node -e 'const data = Buffer.from(JSON.stringify([...Array(9999).keys()]));
    console.log(require("zlib").gzipSync(data).toString("base64").length,
    require("crypto").createHash("sha256").update(data).digest("hex"), new URL("file:///a?é").href)'
numba:
  kept_aside: true
  python: |
    import numba
    print(numba.njit(lambda a: (a * a + 1).sum())(x))
numcodecs:
  python: |
    import numcodecs as n
    for codec in n.Blosc("lz4", shuffle=2), n.Blosc("zstd", shuffle=1), n.Zstd(), n.LZ4(), n.Shuffle(8):
        codec.decode(codec.encode(x))
numexpr:
  python: |
    import numexpr
    print(numexpr.evaluate("sum(sin(x) * 2 + sqrt(x))"))
openmm:
  kept_aside: true
  python: |
    import openmm as m
    system, force = m.System(), m.NonbondedForce()
    force.setNonbondedMethod(force.CutoffNonPeriodic)
    for _ in range(64):
        system.addParticle(40), force.addParticle(0, 0.1, 0.1)
    system.addForce(force)
    integrator = m.LangevinMiddleIntegrator(300, 1, 0.0001)
    context = m.Context(system, integrator, m.Platform.getPlatformByName("CPU"))
    context.setPositions(x[:, :3] * 4), integrator.step(5)
orjson:
  python: |
    import orjson
    print(len(orjson.loads(orjson.dumps({"é\n" * 40: x.tolist(), "t": "a\"b" * 99}))))
pandas:
  python: |
    import io, pandas as pd
    table = pd.read_csv(io.StringIO(pd.DataFrame({"k": image.ravel() % 7, "v": x.ravel()}).to_csv()))
    print(table.groupby("k").v.agg(["mean", "std"]), table.sort_values("v").v.rolling(9).median().sum())
pillow:
  kept_aside: true
  python: |
    from PIL import Image, ImageFilter
    for kind in "jpg", "png", "webp", "tiff", "jp2":
        Image.fromarray(image).convert("RGB").resize((200, 200)).filter(ImageFilter.BLUR).save("a." + kind)
        Image.open("a." + kind).load()
postgresql:
  shell: postgres --describe-config && psql --version && pg_test_timing -d 1
pydantic-core:
  python: |
    import json
    from pydantic_core import SchemaValidator, core_schema as s
    print(len(SchemaValidator(s.list_schema(s.str_schema(pattern="^a+é$"))).validate_json(json.dumps(["a" * 99 + "é"] * 99))))
pyfftw:
  kept_aside: true
  python: |
    from pyfftw.interfaces import numpy_fft
    print(numpy_fft.fft2(x).sum(), numpy_fft.rfft(x.astype("f4")).sum())
pynacl:
  python: |
    from nacl import hash, pwhash, secret, signing
    secret.SecretBox(bytes(32)).encrypt(data), signing.SigningKey.generate().sign(data), hash.blake2b(data)
    pwhash.argon2id.str(b"a", opslimit=1, memlimit=1 << 20)
pyproj:
  with: [shapely]
  python: |
    import pyproj, shapely
    print(pyproj.Transformer.from_crs(4326, 3857).transform(x[0], x[1])[0].sum())
    print(shapely.union_all(shapely.buffer(shapely.points(x[:, :2]), 0.1)).area)
pytables:
  python: |
    import tables
    with tables.open_file("a.h5", "w") as file:
        for name in "blosc2", "blosc", "zlib", "bzip2":
            file.create_carray("/", name, obj=x, filters=tables.Filters(5, name))
    with tables.open_file("a.h5") as file:
        print([node[:].sum() for node in file.root])
pythia8:
  kept_aside: true
  archspec: x86_64_v3
  python: |
    import pythia8
    generator = pythia8.Pythia("", False)
    generator.readString("HardQCD:all = on"), generator.readString("PhaseSpace:pTHatMin = 200")
    generator.readString("PartonLevel:MPI = off")
    assert generator.init() and generator.next()
python-duckdb:
  python: |
    import duckdb
    duckdb.sql("copy (select range % 7 k, md5(range::text) s from range(20000)) to 'a.parquet' (compression zstd)")
    print(duckdb.sql("select k, count(distinct s) from 'a.parquet' where s ~ '.*a.b.*' group by k order by k").fetchall())
python-flint:
  python: |
    import flint
    print((flint.fmpz_poly(list(range(1, 900))) ** 8).degree(), flint.fmpz(2**89 + 1).factor(), flint.arb(2).zeta())
    print((flint.nmod_poly(list(range(9000)), 2**50 - 27) ** 4).degree())
python-isal:
  python: |
    from isal import igzip, isal_zlib
    print([len(igzip.decompress(igzip.compress(data, level))) for level in range(4)], isal_zlib.adler32(data))
python-rocksdb:
  python: |
    import rocksdb
    database = rocksdb.DB("db", rocksdb.Options(create_if_missing=True))
    for n in range(2000):
        database.put(b"%d" % n, data[n : n + 99])
    database.compact_range(), database.get(b"7")
r-base:
  shell: Rscript -e 'x <- matrix(runif(4096), 64); print(sum(svd(x %*% x)$d)); print(coef(lm(x[, 1] ~ x[, 2]))); print(gsub("a+", "b", "caat", perl = TRUE))'
rapidfuzz:
  python: |
    from rapidfuzz import distance, fuzz, process
    words = [data[n : n + 12].hex() for n in range(200)]
    print(process.cdist(words, words, scorer=fuzz.ratio).sum(), distance.Levenshtein.distance(words[0] * 9, words[1] * 9))
rdkit:
  kept_aside: true
  python: |
    from rdkit import Chem, DataStructs
    from rdkit.Chem import AllChem
    molecules = [Chem.AddHs(Chem.MolFromSmiles(each)) for each in ("CC(=O)Oc1ccccc1C(=O)O", "CCN(CC)CC")]
    print(DataStructs.TanimotoSimilarity(*map(Chem.RDKFingerprint, molecules)), AllChem.EmbedMolecule(molecules[0]))
redis-server:
  shell: redis-server --version && redis-server --test-memory 1 </dev/null | head -c 9999 >/dev/null; redis-cli --version
ripgrep:
  shell: seq 99999 > a && rg -c '12|345|6789' a && rg -c '\d{3}77' a && rg -Pc '(?<=1)23' a
ruff:
  kept_aside: true
  shell: printf 'import os\nx=[1,\n2]\n' > a.py && ruff check --fix a.py && ruff format a.py
scikit-image:
  python: |
    from skimage import feature, filters, measure, transform
    print(measure.label(feature.canny(transform.rotate(filters.gaussian(x), 20))).max())
scikit-learn:
  python: |
    from sklearn import cluster, decomposition, ensemble, svm
    for model in cluster.KMeans(3), decomposition.PCA(3), ensemble.HistGradientBoostingRegressor(max_iter=5), svm.SVR():
        model.fit(x, y)
scipy:
  kept_aside: true
  python: |
    from scipy import fft, linalg, ndimage, optimize, sparse, spatial, special
    linalg.eig(x), fft.fft2(x), ndimage.gaussian_filter(x, 2), special.gamma(x), spatial.distance.cdist(x, x)
    sparse.linalg.splu(sparse.csc_array(x)), optimize.linprog(-y, A_ub=x, b_ub=y)
sentencepiece:
  python: |
    import sentencepiece as s
    s.SentencePieceTrainer.train(sentence_iterator=(data[n : n + 30].hex(" ", 3) for n in range(300)), model_prefix="m", vocab_size=60, num_threads=1, minloglevel=2)
    print(s.SentencePieceProcessor("m.model").encode("abc 123"))
stringzilla:
  python: |
    import stringzilla
    text = stringzilla.Str(data.hex(" ", 3))
    print(text.find("abcd"), text.rfind("abc"), text.count("a"), len(text.split(" ").sorted()), hash(text))
svt-av1:
  kept_aside: true
  shell: head -c 122880 /dev/urandom > a.yuv && SvtAv1EncApp -i a.yuv -w 128 -h 128 --fps 25 --preset 10 --lp 1 -b a.ivf
tensorstore:
  python: |
    import tensorstore as ts
    store = ts.open({"driver": "zarr3", "kvstore": "memory://", "metadata": {"codecs": [{"name": "zstd"}, {"name": "crc32c"}]}}, create=True, dtype=ts.float64, shape=x.shape).result()
    store.write(x).result(), store.astype(ts.float32).read().result()
tiledb-py:
  python: |
    import tiledb
    tiledb.from_numpy("a", x)
    print(tiledb.open("a")[3:9].sum())
tokenizers:
  kept_aside: true
  python: |
    from tokenizers import ByteLevelBPETokenizer
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([data.hex(" ", 3)], vocab_size=400, show_progress=False)
    print(tokenizer.encode("abc 123").ids)
x265:
  shell: head -c 122880 /dev/urandom > a.yuv && x265 --input a.yuv --input-res 128x128 --fps 25 --pools 1 -o a.hevc
zstandard:
  python: |
    import zstandard
    print([len(zstandard.decompress(zstandard.compress(data * 9, level))) for level in (1, 9, 19)])
biopython:
  kept_aside: true
  python: |
    from Bio import Align, Cluster
    print(Align.PairwiseAligner().score(data[:400].hex(), data[99:499].hex()), Cluster.kcluster(x, 3)[1])
osqp:
  kept_aside: true
  python: |
    import osqp, scipy.sparse as s
    problem = osqp.OSQP()
    problem.setup(s.csc_matrix(x @ x.T), y, s.csc_matrix(x), -y, y, verbose=False), problem.solve()
python-xxhash:
  kept_aside: true
  python: |
    import xxhash
    print(xxhash.xxh3_128(data).hexdigest(), xxhash.xxh64(data).hexdigest())
asyncpg:
  kept_aside: true
  with: [uvloop, aiohttp]
  python: |
    import aiohttp.http_parser, asyncio, asyncpg, uvloop, yarl
    print(uvloop.run(asyncio.sleep(0, yarl.URL("file:///a b/é"))), asyncpg.Range(1, 2))
cvxopt:
  kept_aside: true
  python: |
    from cvxopt import matrix, solvers
    print(solvers.qp(matrix(x @ x.T), matrix(y), matrix(x), matrix(y))["status"])
dav1d:
  kept_aside: true
  with: [aom]
  shell: >-
    head -c 61440 /dev/urandom > a.yuv && aomenc -w 64 -h 64 --cpu-used=6 --ivf -o a.ivf a.yuv &&
    dav1d --threads 1 -i a.ivf -o b.yuv
fastparquet:
  kept_aside: true
  python: |
    import fastparquet, pandas as pd
    fastparquet.write("a.parquet", pd.DataFrame({"k": image.ravel(), "v": x.ravel()}), compression="snappy")
    print(fastparquet.ParquetFile("a.parquet").to_pandas().sum())
git:
  kept_aside: true
  shell: >-
    git init -q . && seq 9999 > a && git add a && git -c user.name=a -c user.email=a commit -qm a &&
    git gc -q && git grep -Pc '1\d3'
graphviz:
  kept_aside: true
  shell: echo 'digraph { a -> b -> c -> a }' > a.dot && dot -Tpng -O a.dot && neato -Tsvg -O a.dot
imagemagick:
  kept_aside: true
  shell: magick -size 99x99 plasma:red-blue -blur 0x2 -resize 50% a.png && magick a.png a.jpg
libdeflate:
  kept_aside: true
  shell: seq 99999 > a && libdeflate-gzip a && libdeflate-gunzip a.gz
librosa:
  kept_aside: true
  python: |
    import soundfile, soxr
    soundfile.write("a.flac", soxr.resample(x.ravel() - 0.5, 8000, 22050), 22050)
    print(soundfile.read("a.flac")[0].sum())
mdtraj:
  kept_aside: true
  python: |
    import mdtraj
    frames = mdtraj.Trajectory(rng.random((9, 64, 3), "f4"), None)
    print(mdtraj.rmsd(frames, frames), mdtraj.compute_distances(frames, [[0, 1]]).sum())
msgspec:
  kept_aside: true
  python: |
    import msgspec
    print([len(codec.decode(codec.encode(x.tolist()))) for codec in (msgspec.json, msgspec.msgpack)])
mysql-server:
  kept_aside: true
  shell: mysqld --version && mysqld --no-defaults --verbose --help > /dev/null
nlopt:
  kept_aside: true
  python: |
    import nlopt
    search = nlopt.opt(nlopt.LN_BOBYQA, 8)
    search.set_min_objective(lambda at, _: float(((at - y[:8]) ** 2).sum())), search.set_maxeval(200)
    print(search.optimize(np.zeros(8)))
openjdk:
  kept_aside: true
  shell: >-
    echo 'class A { public static void main(String[] a) { System.out.println(Math.pow(2, 0.5)); } }' > A.java &&
    java -Xint A.java
pycryptodome:
  kept_aside: true
  python: |
    from Crypto.Cipher import AES
    from Crypto.Hash import SHA3_256
    print(AES.new(bytes(32), AES.MODE_GCM).encrypt_and_digest(data)[1], SHA3_256.new(data).hexdigest())
python-igraph:
  kept_aside: true
  python: |
    import igraph
    graph = igraph.Graph.Barabasi(500, 3)
    print(sum(graph.pagerank()), len(graph.community_multilevel()), max(graph.betweenness()))
pywavelets:
  kept_aside: true
  python: |
    import pywt
    print(pywt.waverec2(pywt.wavedec2(x, "db4"), "db4").sum())
pyzmq:
  kept_aside: true
  python: |
    import zmq
    context = zmq.Context()
    first, second = context.socket(zmq.PAIR), context.socket(zmq.PAIR)
    first.bind("inproc://a"), second.connect("inproc://a"), first.send(data)
    print(len(second.recv()), zmq.curve_keypair())
spacy:
  kept_aside: true
  python: |
    import spacy
    language = spacy.blank("en")
    language.add_pipe("ner").add_label("A"), language.initialize()
    print(len(language("A short sentence, in a few words.")))
statsmodels:
  kept_aside: true
  python: |
    import statsmodels.api as sm
    print(sm.OLS(y, x[:, :5]).fit().params, sm.tsa.ARIMA(y, order=(1, 0, 1)).fit().params)
tesseract:
  kept_aside: true
  shell: >-
    (printf 'P5 99 99 255\n'; head -c 9801 /dev/urandom) > a.pgm && tesseract a.pgm - --psm 6
tiktoken:
  kept_aside: true
  python: |
    import tiktoken
    ranks = {bytes([n]): n for n in range(256)} | {b"0a": 256}
    print(len(tiktoken.Encoding("a", pat_str=r"\w+|\s", mergeable_ranks=ranks, special_tokens={}).encode(data.hex(" ", 3))))
uv:
  kept_aside: true
  shell: uv --version && uv --offline --no-cache init --bare --name a --python 3 && uv help pip > /dev/null

# Wheels from PyPI, where crashes are commoner.

cramjam:
  kept_aside: true
  pip: true
  python: |
    import cramjam
    for name in "snappy lz4 zstd brotli gzip xz".split():
        getattr(cramjam, name).decompress(getattr(cramjam, name).compress(data))
duckdb:
  kept_aside: true
  pip: true
  python: |
    import duckdb
    duckdb.sql("copy (select range % 7 k, md5(range::text) s from range(20000)) to 'a.parquet'")
    print(duckdb.sql("select k, count(distinct s) from 'a.parquet' group by k order by k").fetchall())
embreex:
  kept_aside: true
  pip: true
  python: |
    from embreex import mesh_construction, rtcore_scene
    scene = rtcore_scene.EmbreeScene()
    mesh_construction.TriangleMesh(scene, x.astype("f4").ravel()[:900].reshape(100, 3, 3))
    print(scene.run(x[:, :3].astype("f4"), x[:, 3:6].astype("f4")))
kuzu:
  kept_aside: true
  pip: true
  python: |
    import kuzu
    graph = kuzu.Connection(kuzu.Database("db", buffer_pool_size=1 << 26, max_db_size=1 << 30))
    graph.execute("create node table N(id int64, primary key(id))")
    graph.execute("unwind range(1, 999) as i create (:N {id: i})")
    print(graph.execute("match (n:N) where n.id % 3 = 0 return sum(n.id)").get_next())
mujoco:
  kept_aside: true
  pip: true
  python: |
    import mujoco
    model = mujoco.MjModel.from_xml_string('<mujoco><worldbody><body><freejoint/><geom size="1"/></body></worldbody></mujoco>')
    mujoco.mj_step(model, mujoco.MjData(model), 20)
pyhmmer:
  kept_aside: true
  pip: true
  python: |
    from pyhmmer import easel, hmmer
    letters = lambda: "".join(rng.choice(list("ACDEFGHIKLMNPQRSTVWY"), 90))
    proteins = [easel.TextSequence(name=b"p", sequence=letters()).digitize(easel.Alphabet.amino()) for _ in range(9)]
    print([len(hits) for hits in hmmer.phmmer(proteins[:2], proteins, cpus=1)])
qulacs:
  kept_aside: true
  pip: true
  python: |
    import qulacs
    state, circuit = qulacs.QuantumState(10), qulacs.QuantumCircuit(10)
    for n in range(9):
        circuit.add_H_gate(n), circuit.add_RX_gate(n, 0.3), circuit.add_CNOT_gate(n, n + 1)
    circuit.update_quantum_state(state), state.sampling(9)
stim:
  pip: true
  python: |
    import stim
    circuit = stim.Circuit.generated("surface_code:rotated_memory_x", distance=5, rounds=5, after_clifford_depolarization=0.01)
    print(circuit.compile_detector_sampler().sample(999).sum())
tantivy:
  kept_aside: true
  pip: true
  python: |
    import tantivy
    index = tantivy.Index(tantivy.SchemaBuilder().add_text_field("t", stored=True).build())
    writer = index.writer()
    for n in range(999):
        writer.add_document(tantivy.Document(t=f"word{n % 3} other{n % 5}"))
    writer.commit(), index.reload()
    print(index.searcher().search(index.parse_query("word1 AND other2", ["t"]), 3).count)
usearch:
  kept_aside: true
  pip: true
  python: |
    from usearch.index import Index
    for kind in "f32", "f16", "i8":
        index = Index(ndim=64, dtype=kind)
        index.add(np.arange(64), x), index.search(x, 3)
voyager:
  kept_aside: true
  pip: true
  python: |
    import voyager
    index = voyager.Index(voyager.Space.Euclidean, 64)
    index.add_items(x.astype("f4")), index.query(x.astype("f4"), 3)
vortex-data:
  kept_aside: true
  pip: true
  python: |
    import pyarrow as pa, vortex
    vortex.io.write(vortex.array(pa.table({"k": image.ravel() % 7, "v": x.ravel()})), "a.vortex")
    print(vortex.open("a.vortex").scan().read_all().to_arrow_table().num_rows)
  with: [pyarrow <20]
deltalake:
  kept_aside: true
  pip: true
  python: |
    import deltalake
    from arro3.core import Table
    deltalake.write_deltalake("a", Table.from_pydict({"v": x.ravel()}))
    print(deltalake.DeltaTable("a").optimize.z_order(["v"]))
google-re2:
  kept_aside: true
  pip: true
  python: |
    import re2
    print(len(re2.findall(r"0a(0[1-3])+", data.hex())))
ortools:
  kept_aside: true
  pip: true
  python: |
    from ortools.sat.python import cp_model
    model, solver = cp_model.CpModel(), cp_model.CpSolver()
    v = [model.new_int_var(0, 20, str(n)) for n in range(12)]
    model.add_all_different(v), model.maximize(sum(v))
    solver.parameters.num_workers = 1
    print(solver.solve(model))
pymupdf:
  kept_aside: true
  pip: true
  python: |
    import pymupdf
    page = pymupdf.open().new_page()
    page.insert_text((50, 50), "A line of text")
    print(len(page.get_pixmap().tobytes("jpg")), page.get_text())
pyroaring:
  kept_aside: true
  pip: true
  python: |
    from pyroaring import BitMap
    first, second = (BitMap(rng.integers(0, 10**6, 99999).tolist()) for _ in range(2))
    print(len(first & second), len(first | second), first.jaccard_index(second))
pysam:
  kept_aside: true
  pip: true
  python: |
    import pysam
    with pysam.BGZFile("a.fa.gz", "wb") as file:
        file.write(b">a\n" + b"ACGT" * 9999 + b"\n")
    print(pysam.FastaFile("a.fa.gz").fetch("a", 9, 19))
simplejpeg:
  kept_aside: true
  pip: true
  python: |
    import simplejpeg
    print(simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(np.dstack([image] * 3))).sum())
