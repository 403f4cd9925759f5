"""Spark in local mode over the tables of example.sql.

report   sums the large bids by category, on the shards, and appends that to a stream
follow   copies the stream of bids to Parquet files, until it is stopped
drain    the same until it has caught up; then it says what the files hold
"""

import argparse
import os
import sys
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f
from pyspark.sql.streaming import StreamingQuery

import weir_spark


def start_spark(driver_jar: str, directory: Path) -> SparkSession:
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    spark = SparkSession.builder.master("local[*]").config(map={
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraClassPath": driver_jar,
        "spark.local.dir": str(directory / "scratch"),
        "spark.log.level": "ERROR",
        "spark.sql.shuffle.partitions": "2",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false"}).getOrCreate()
    weir_spark.register(spark)
    return spark


def large_bids_by_auction(bids: DataFrame) -> DataFrame:
    return (bids.where("price > 100").groupBy("auction")
            .agg(f.count("*").alias("bids"), f.sum("price").alias("amount")))


def report(spark: SparkSession, conninfo: str) -> None:
    bids = weir_spark.read(spark, conninfo, "bid", large_bids_by_auction)
    auctions = weir_spark.read(spark, conninfo, "auction").where("is_open")
    totals = (bids.join(auctions, bids.auction == auctions.id).groupBy("category")
              .agg(f.sum("bids").alias("bids"), f.sum("amount").alias("amount")))
    weir_spark.append(totals, conninfo, "category_total")


def copy_bids(spark: SparkSession, conninfo: str, directory: Path) -> StreamingQuery:
    bids = spark.readStream.load(format="weir", conninfo=conninfo, stream="bid", consumer="spark")
    return (bids.writeStream.trigger(processingTime="200 milliseconds")
            .start(str(directory / "bids"), "parquet",
                   checkpointLocation=str(directory / "checkpoint")))


def drain(spark: SparkSession, conninfo: str, directory: Path) -> None:
    query = copy_bids(spark, conninfo, directory)
    query.processAllAvailable()
    query.stop()
    held = spark.read.parquet(str(directory / "bids")).selectExpr(
        "count(*)", "count(DISTINCT id)", "sum(price)", "sum(length(note))", "unix_micros(max(ts))")
    print("rows, ids, amount, length of notes, latest:", *held.collect()[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("conninfo", help="of the coordinator")
    parser.add_argument("directory", type=Path, help="for the checkpoint and the files")
    parser.add_argument("steps", nargs="+", choices=("report", "follow", "drain"))
    parser.add_argument("--driver", default="/usr/share/java/postgresql.jar", help="for JDBC")
    given = parser.parse_args()

    spark = start_spark(given.driver, given.directory)
    for step in given.steps:
        if step == "report":
            report(spark, given.conninfo)
        elif step == "follow":
            copy_bids(spark, given.conninfo, given.directory).awaitTermination()
        else:
            drain(spark, given.conninfo, given.directory)
    spark.stop()


if __name__ == "__main__":
    main()
