//! Workbooks and Parquet files, against the same table as CSV.
#![cfg(all(feature = "xlsx", feature = "parquet"))]

#[path = "../../sa-mdp/tests/mdp_support/mod.rs"]
mod mdp_support;

use std::io::{Cursor, Write};

use mdp_support::assert_refused;
use parquet::{
    basic::Compression,
    data_type::{BoolType, ByteArrayType, DataType, DoubleType, Int32Type, Int64Type},
    file::{
        properties::WriterProperties,
        writer::{SerializedFileWriter, SerializedRowGroupWriter},
    },
    schema::parser::parse_message_type,
};
use sa_formats::{Input, Mdp, Options, ReadError, Reader};
use zip::{ZipWriter, write::SimpleFileOptions};

const CSV: &str = "state,action,next,p,r,done\n0,go,1,0.25,1.5,0\n0,go,,0.75,-2,1\n1,stay,0,1,0,0";

fn model(bytes: &[u8]) -> Result<Mdp, ReadError> {
    Ok(Reader::default()
        .model(Input::Bytes { name: "m", bytes }, &Options::default())?
        .value
        .mdp)
}

fn workbook(tables: &[&str]) -> Vec<u8> {
    edited_workbook(tables, &[])
}

/// A workbook whose sheets hold these tables, from the cell B3 on, with replacements in its XML.
fn edited_workbook(tables: &[&str], edits: &[(&str, &str)]) -> Vec<u8> {
    const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut zip = ZipWriter::new(Cursor::new(vec![]));
    let mut add = |name: &str, xml: String| {
        let xml = edits
            .iter()
            .fold(xml, |xml, (old, new)| xml.replace(old, new));
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let mut sheets = String::new();
    let mut links = String::new();
    for (n, table) in (1..).zip(tables) {
        let mut rows = String::new();
        for (row, line) in (3..).zip(table.lines()) {
            let cell = |(column, text): (char, &str)| match text.parse::<f64>() {
                Ok(_) => format!("<c r='{column}{row}'><v>{text}</v></c>"),
                Err(_) => format!("<c r='{column}{row}' t='inlineStr'><is><t>{text}</t></is></c>"),
            };
            let cells: String = ('B'..)
                .zip(line.split(','))
                .filter(|(_, text)| !text.is_empty())
                .map(cell)
                .collect();
            rows += &format!("<row r='{row}'>{cells}</row>");
        }
        add(
            &format!("xl/worksheets/sheet{n}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        );
        sheets += &format!("<sheet name='S{n}' sheetId='{n}' r:id='rId{n}'/>");
        links += &format!(
            "<Relationship Id='rId{n}' Type='{RELATIONS}/worksheet' Target='worksheets/sheet{n}.xml'/>"
        );
    }
    add(
        "xl/workbook.xml",
        format!("<workbook xmlns:r='{RELATIONS}'><sheets>{sheets}</sheets></workbook>"),
    );
    add(
        "xl/_rels/workbook.xml.rels",
        format!("<Relationships>{links}</Relationships>"),
    );
    add(
        "_rels/.rels",
        format!(
            "<Relationships><Relationship Id='rId1' Type='{RELATIONS}/officeDocument' Target='xl/workbook.xml'/></Relationships>"
        ),
    );
    zip.finish().unwrap().into_inner()
}

#[test]
fn the_sheet_that_holds_the_table_is_read() {
    assert_eq!(
        model(&workbook(&["About,this model", CSV])).unwrap(),
        model(CSV.as_bytes()).unwrap()
    );
    assert_refused(
        model(&workbook(&[&CSV.replace("-2", "two")])),
        &["line 5", "`two`"],
    );
    assert_refused(model(&workbook(&[CSV, CSV])), &["`S1`, `S2`"]);
}

#[test]
fn a_formula_is_read_only_with_its_value() {
    let flag = "<c r='G5'><v>1</v></c>";
    let read = |cell, settings| {
        let edits = [(flag, cell), ("</sheets>", settings)];
        model(&edited_workbook(&[CSV], &edits))
    };
    assert_eq!(
        read("<c r='G5'><f>1</f><v>1</v></c>", "</sheets>").unwrap(),
        model(CSV.as_bytes()).unwrap()
    );
    let words = &["line 5", "formula"];
    assert_refused(read("<c r='G5'><f>1</f><v></v></c>", "</sheets>"), words);
    let to_calculate = "</sheets><calcPr fullCalcOnLoad='1'/>";
    assert_refused(read("<c r='G5'><f>1</f><v>0</v></c>", to_calculate), words);
}

#[test]
fn a_merged_cell_holds_for_each_of_its_rows() {
    let read = |table: &str, range| {
        let merges = format!("</sheetData><mergeCells><mergeCell ref='{range}'/></mergeCells>");
        model(&edited_workbook(&[table], &[("</sheetData>", &merges)]))
    };
    let ending = "state,p,r,next,done\n0,0.5,1,0,1\n0,0.5,2,0,";
    assert_eq!(
        read(ending, "F4:F5").unwrap(),
        model(format!("{ending}1").as_bytes()).unwrap()
    );
    assert_refused(read(ending, "E5:F5"), &["line 5", "merged"]);
}

#[test]
fn a_hidden_sheet_gives_way() {
    let chain = "state,next,p,r\n0,0,1,7";
    let hide = [("name='S2'", "name='S2' state='hidden'")];
    let bytes = &edited_workbook(&[chain, CSV], &hide);
    let read = Reader::default().model(Input::Bytes { name: "m", bytes }, &Options::default());
    let read = read.unwrap();
    assert_eq!(read.value.mdp, model(chain.as_bytes()).unwrap());
    assert_eq!(read.notes, ["m: the sheet `S1` is read, and not `S2`"]);
}

fn write<T: DataType>(
    group: &mut SerializedRowGroupWriter<'_, Vec<u8>>,
    values: &[T::T],
    present: Option<&[i16]>,
) {
    let mut column = group.next_column().unwrap().unwrap();
    column
        .typed::<T>()
        .write_batch(values, present, None)
        .unwrap();
    column.close().unwrap();
}

/// [`CSV`] with these rewards, with a missing value, a decimal column and two groups of rows.
fn parquet(compression: Compression, rewards: [f64; 3]) -> Vec<u8> {
    let schema = "message m { required int64 state; required binary action (UTF8); optional int32 next; \
                  required int32 p (DECIMAL(3, 2)); required double r; required boolean done; }";
    let properties = WriterProperties::builder()
        .set_compression(compression)
        .build();
    let mut file = SerializedFileWriter::new(
        vec![],
        parse_message_type(schema).unwrap().into(),
        properties.into(),
    )
    .unwrap();
    for (rows, next) in [(0..2, 1), (2..3, 0)] {
        let mut group = file.next_row_group().unwrap();
        write::<Int64Type>(&mut group, &[0, 0, 1][rows.clone()], None);
        write::<ByteArrayType>(
            &mut group,
            &["go", "go", "stay"].map(Into::into)[rows.clone()],
            None,
        );
        write::<Int32Type>(&mut group, &[next], Some(&[1, 0, 1][rows.clone()]));
        write::<Int32Type>(&mut group, &[25, 75, 100][rows.clone()], None);
        write::<DoubleType>(&mut group, &rewards[rows.clone()], None);
        write::<BoolType>(&mut group, &[false, true, false][rows], None);
        group.close().unwrap();
    }
    file.into_inner().unwrap()
}

#[test]
fn parquet_is_read_as_pandas_and_polars_compress_it() {
    for compression in [Compression::SNAPPY, Compression::ZSTD(Default::default())] {
        let bytes = parquet(compression, [1.5, -2.0, 0.0]);
        assert_eq!(model(&bytes).unwrap(), model(CSV.as_bytes()).unwrap());
        assert_refused(
            model(&bytes[..bytes.len() - 9]),
            &["Parquet file cannot be read"],
        );
    }
    assert_refused(
        model(&parquet(Compression::SNAPPY, [1.5, -2.0, f64::NAN])),
        &["m, row 3", "`r` is missing"],
    );
}
